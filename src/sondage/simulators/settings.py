"""The `[simulator]` table of study.toml. What needs the disk or the inputs is in `CommandSimulator.check`."""

import re
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
    return pattern


def _one_group(pattern: str) -> str:
    if re.compile(pattern).groups != 1:
        raise ValueError(
            f"'{pattern}' needs exactly one group, around the value, as in 'stress = (\\S+)'. "
            "Write any other group as (?:...)"
        )
    return pattern


def _inside_run_folder(file: str) -> str:
    path = PurePath(file)
    if path.anchor or ".." in path.parts or not path.parts:
        raise ValueError(f"{file!r} is not a file in the run's folder. Give a path relative to that folder")
    return file


Regex = Annotated[str, Field(min_length=1), AfterValidator(_regex)]
Capture = Annotated[Regex, AfterValidator(_one_group)]
RunFile = Annotated[str, AfterValidator(_inside_run_folder)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Words = Annotated[list[str], Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OutputSettings(_Table):
    """Where one output is read: by `pattern` or JSON `key`, in `file` or else in standard output.

    With neither, it comes from the results file of Dakota's protocol.
    """

    pattern: Capture | None = None
    key: str | None = None
    file: RunFile | None = None
    match: Literal["first", "last"] | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.pattern and self.key:
            raise ValueError("give either pattern or key, not both")
        if (self.match and not self.pattern) or (self.file and not (self.pattern or self.key)):
            raise ValueError("match needs a pattern, and file needs a pattern or a key")
        return self


class ConvergedSettings(_Table):
    """The line without which a run has failed, in `file` or else in standard output."""

    pattern: Regex
    file: RunFile | None = None


class QueueSettings(_Table):
    """A batch queue: `kind = "slurm"`, or the site's own `submit`, `status` and `cancel` commands."""

    kind: Literal["slurm"] | None = None
    options: list[str] = []
    submit: Words | None = None
    status: Words | None = None
    cancel: Words | None = None
    job_pattern: Capture | None = None
    poll: Seconds = 30
    python: str | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.kind or (self.submit and self.status and self.cancel)):
            raise ValueError('give kind = "slurm", or all three commands: submit, status and cancel')
        return self


class SimulatorSettings(_Table):
    """A program to run in a folder of its own for each run. docs/simulators.md describes every key."""

    command: Annotated[list[Words], Field(min_length=1)]
    templates: list[str] = []
    files: list[str] = []
    timeout: Seconds | None = None
    converged: ConvergedSettings | None = None
    retry_on: Regex | None = None
    protocol: Literal["dakota"] | None = None
    outputs: Annotated[dict[str, OutputSettings], Field(min_length=1)]
    queue: QueueSettings | None = None

    @field_validator("command", mode="before")
    @classmethod
    def _as_steps(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError(f"no shell is used, so give a list of words, such as {command.split()}")
        is_one_step = isinstance(command, list) and command and not isinstance(command[0], list)
        return [command] if is_one_step else command

    @field_validator("converged", mode="before")
    @classmethod
    def _as_table(cls, converged: object) -> object:
        return {"pattern": converged} if isinstance(converged, str) else converged

    @model_validator(mode="after")
    def _every_output_has_a_source(self) -> Self:
        for name, output in self.outputs.items():
            if not (output.pattern or output.key or self.protocol):
                raise ValueError(f"output {name!r} needs a pattern or a key")
        return self

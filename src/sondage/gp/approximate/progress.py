"""Telling whoever listens how far a long fit has come."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

Step = TypeVar("Step")

# It is given the stage's name, and the share of the stage that is done.
listener: ContextVar[Callable[[str, float], None]] = ContextVar("listener")


def report(stage: str, share: float) -> None:
    if listen := listener.get(None):
        listen(stage, share)


def tracked(stage: str, steps: Iterable[Step]) -> Iterator[Step]:
    listed = list(steps)
    for done, step in enumerate(listed):
        report(stage, done / len(listed))
        yield step

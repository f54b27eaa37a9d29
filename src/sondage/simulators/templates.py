"""Filling `{{name}}` in templates and in commands' words."""

import re
from collections.abc import Collection, Mapping

# The name under which a run's fidelity goes along with its inputs.
FIDELITY = "fidelity"
_PLACEHOLDER = re.compile(r"\{\{[ \t]*([^{}\r\n]+?)[ \t]*\}\}")


def placeholders(text: str, names: Collection[str]) -> set[str]:
    """The names that the text asks for, known or not. Other braces, as in `{{1, 2}}`, are plain text."""
    return {name for name in _PLACEHOLDER.findall(text) if name in names or name.isidentifier()}


def fill(text: str, values: Mapping[str, object]) -> str:
    """The text with its values. `str` of a float is the shortest form that reads back exactly."""
    return _PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), text)

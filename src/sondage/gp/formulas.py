"""Kernels written as text, such as "matern(nu=1.2) * periodic[time] + linear[x1, x2]". It is parsed, never run."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from sondage.arrays import Mask
from sondage.errors import InputError
from sondage.gp.combinations import OnInputs, Sum, Times
from sondage.gp.dot_kernels import Constant, Linear, NeuralNetwork, Periodic, Polynomial
from sondage.gp.kernels import Kernel
from sondage.gp.profiles import PROFILES, GammaExponential, Profile, RationalQuadratic, matern
from sondage.names import find, fold, unknown

NAME = re.compile(r"[^\W\d]\w*")
TERM = re.compile(
    r"""(?P<name>[^\W\d][\w ]*)\s*
    (?:\(\s*(?P<key>\w+)\s*=(?P<value>[^()]*)\)|\(\s*\))?\s*
    (?:\[(?P<inputs>(?:"[^"]*"|'[^']*'|[^][\"'])*)\])?""",
    re.VERBOSE,
)
INPUT = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,]+))""")
POSITION = re.compile(r"#\d{1,6}")
LONGEST_FORMULA, MOST_TERMS, DEEPEST_NESTING = 20_000, 200, 10
SHORTER = 1.5  # in log length

OWN_PROFILES: dict[str, Profile] = {}
# The one setting that a kernel may take: its name, its default, and the least and most that it may be.
SETTINGS: dict[str, tuple[str, float | None, float, float]] = {
    "matern": ("nu", 2.5, 0.05, 200),
    "gamma_exponential": ("gamma", 1.5, 0.05, 2),
    "rational_quadratic": ("alpha", None, 0.01, 1e6),
    "polynomial": ("degree", 2, 1, 20),
    "periodic": ("period", None, 1e-100, 1e100),
}
FAMILIES: dict[str, Callable[[float], Profile]] = {
    "matern": matern,
    "gamma_exponential": GammaExponential,
    "rational_quadratic": RationalQuadratic,
    "exponential": lambda _: PROFILES["matern12"],
}
NOT_RADIAL: dict[str, Callable[[Mask, float], Kernel]] = {
    "constant": lambda categorical, _: Constant(),
    "linear": lambda categorical, _: Linear(len(categorical)),
    "polynomial": lambda categorical, degree: Polynomial(len(categorical), int(degree)),
    "neural_network": lambda categorical, _: NeuralNetwork(len(categorical)),
    "periodic": lambda categorical, period: Periodic(categorical, period or None),
}


class UnknownKernel(InputError):
    """A model's file is sound, but names a kernel that this process has not defined."""


def built_in_kernels() -> list[str]:
    return list({**PROFILES, **FAMILIES, **NOT_RADIAL})


@dataclass(frozen=True)
class Term:
    name: str
    value: float | None = None  # of its setting
    inputs: tuple[str, ...] = ()  # names, or positions such as "#0"; none for all

    def __str__(self) -> str:
        setting = "" if self.value is None else f"({SETTINGS[self.name][0]}={self.value:.15g})"
        quoted = [(f"'{n}'" if '"' in n else f'"{n}"') if re.search(r"""[][,"']""", n) else n for n in self.inputs]
        return self.name + setting + (f"[{', '.join(quoted)}]" if quoted else "")

    @property
    def is_radial(self) -> bool:
        return self.name not in NOT_RADIAL

    @property
    def shape(self) -> str:
        """The same for formulas that differ only in radial profiles, and so can share hyperparameters."""
        return str(Term("radial", None, self.inputs) if self.is_radial else self)

    def columns(self, count: int) -> tuple[int, ...]:
        if not all(POSITION.fullmatch(name) and int(name[1:]) < count for name in self.inputs):
            raise InputError(f"The kernel {self} names inputs that are not known here. Give #0 to #{count - 1}.")
        return tuple(int(name[1:]) for name in self.inputs) or tuple(range(count))


@dataclass(frozen=True)
class Operation:
    sign: str  # "+" or "*"
    operands: tuple["Formula", ...]

    @property
    def shape(self) -> str:
        return f"({self.sign.join(each.shape for each in self.operands)})"

    def __str__(self) -> str:
        return f" {self.sign} ".join(
            f"({each})" if isinstance(each, Operation) and each.sign == "+" else str(each) for each in self.operands
        )


Formula = Term | Operation


def terms(formula: Formula) -> Iterator[Term]:
    if isinstance(formula, Term):
        yield formula
    else:
        for operand in formula.operands:
            yield from terms(operand)


def rewritten(formula: Formula, change: Callable[[Term], Formula]) -> Formula:
    if isinstance(formula, Term):
        return change(formula)
    return replace(formula, operands=tuple(rewritten(operand, change) for operand in formula.operands))


def parsed(text: str) -> Formula:
    return _parsed(text, *OWN_PROFILES)


@lru_cache(256)
def _parsed(text: str, *own_kernels: str) -> Formula:
    """A fit asks for its formula a dozen times. What can be read depends on the kernels that the user has defined."""
    if len(text) > LONGEST_FORMULA:
        raise InputError(f"The kernel has {len(text):,} characters; the limit is {LONGEST_FORMULA:,}. Shorten it.")

    def unreadable(rest: str) -> InputError:
        return InputError(
            f"Cannot read the kernel {text[:200]!r} at {repr(rest[:30]) if rest else 'its end'}. "
            "Write it like 'matern(nu=1.2) * periodic[time] + linear[x1, x2]'."
        )

    def operand(rest: str, depth: int) -> tuple[Formula, str]:
        if rest.startswith("(") and depth < DEEPEST_NESTING:
            inner, rest = operation("+", rest[1:], depth + 1)
            if rest.startswith(")"):
                return inner, rest[1:]
        elif found := TERM.match(rest):
            return checked_term(**found.groupdict()), rest[found.end() :]
        raise unreadable(rest)

    def operation(sign: str, rest: str, depth: int) -> tuple[Formula, str]:
        operands, rest = [], sign + rest
        while rest.startswith(sign):
            each, rest = operation("*", rest[1:], depth) if sign == "+" else operand(rest[1:].lstrip(), depth)
            operands.append(each)
            rest = rest.lstrip()
        return operands[0] if len(operands) == 1 else Operation(sign, tuple(operands)), rest

    formula, rest = operation("+", text, 0)
    if rest:
        raise unreadable(rest)
    if len(list(terms(formula))) > MOST_TERMS:
        raise InputError(f"The kernel has more than {MOST_TERMS} terms. Give fewer.")
    return formula


def checked_term(name: str, key: str | None, value: str | None, inputs: str | None) -> Term:
    kernels = [*built_in_kernels(), *OWN_PROFILES]
    if (known := find(name.strip(), kernels)) is None:
        raise UnknownKernel(
            f"{unknown(name.strip(), kernels, 'kernel')} If it is your own, call sd.define_kernel first, from Python."
        )
    names = tuple("".join(groups).strip() for groups in INPUT.findall((inputs or "").strip()))
    if inputs is not None and (not names or not all(names) or len(set(names)) < len(names)):
        raise InputError(f"The kernel {known} is on [{inputs}]. Name each of its inputs once, or leave out the [].")
    if key is None or value is None:
        return Term(known, None, names)
    if known not in SETTINGS or fold(key) != SETTINGS[known][0]:
        remedy = f"It takes {SETTINGS[known][0]}." if known in SETTINGS else "Leave it out."
        raise InputError(f"The kernel {known} has no setting {key!r}. {remedy}")
    _, _, least, most = SETTINGS[known]
    try:
        number = float(value)
    except ValueError:
        number = 0.0
    if not least <= number <= most or (known == "polynomial" and not number.is_integer()):
        kind = "whole number" if known == "polynomial" else "number"
        raise InputError(f"{key} of {known} is {value.strip()!r}. Give a {kind} from {least:g} to {most:g}.")
    return Term(known, number, names)


def built(formula: Formula, categorical: Mask, radial: Callable[[Profile, int], Kernel]) -> Kernel:
    """`radial` gives a profile its structure, for a number of inputs."""
    if isinstance(formula, Operation):
        kernels = [built(operand, categorical, radial) for operand in formula.operands]
        shapes = [operand.shape for operand in formula.operands]
        for j, (kernel, operand) in enumerate(zip(kernels, formula.operands, strict=True)):
            if isinstance(operand, Term) and operand.is_radial and (twins := shapes[:j].count(shapes[j])):
                # Twins would stay twins through any search, so later ones are expected to be shorter.
                prior, lengths = kernel.prior, slice(len(operand.columns(len(categorical))))
                prior.centre[lengths] = (prior.centre - SHORTER * twins).clip(prior.low, prior.high)[lengths]
        return Sum(kernels) if formula.sign == "+" else Times(kernels)
    name, columns = formula.name, formula.columns(len(categorical))
    value = formula.value or (SETTINGS[name][1] if name in SETTINGS else None) or 0.0
    if name in NOT_RADIAL:
        kernel = NOT_RADIAL[name](categorical.take(columns), value)
    else:
        plain = None if value else (PROFILES | OWN_PROFILES).get(name)
        kernel = radial(plain or FAMILIES[name](value), len(columns))
    return OnInputs(kernel, columns) if formula.inputs else kernel

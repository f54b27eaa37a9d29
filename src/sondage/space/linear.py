"""Linear rules on the inputs, such as "a + b + c = 1" or "bore <= 2*stroke"."""

import ast
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sondage.arrays import Array, Mask
from sondage.errors import InputError
from sondage.names import listing, match
from sondage.space.inputs import Real
from sondage.space.space import Space

TOLERANCE = 1e-9
WALK_STEPS_PER_INPUT = 25
PROJECTIONS = 30
SIDES = {ast.LtE: 1, ast.Lt: 1, ast.GtE: -1, ast.Gt: -1, ast.Eq: 0}


def coefficients(node: ast.expr, names: list[str]) -> Array:
    """An expression's coefficient for each input, then its constant. It is read, never run."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.append(np.zeros(len(names)), number)
        case ast.Name(id=name) | ast.Constant(value=str() as name):
            return np.asarray(np.eye(len(names) + 1)[names.index(match(name, names, "input"))])
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -coefficients(operand, names)
        case ast.BinOp(left=left, op=op, right=right):
            a, b = coefficients(left, names), coefficients(right, names)
            if isinstance(op, ast.Add | ast.Sub):
                return a + b if isinstance(op, ast.Add) else a - b
            if isinstance(op, ast.Mult) and not (a[:-1].any() and b[:-1].any()):
                return np.asarray(a * b[-1] if a[:-1].any() else a[-1] * b)
            if isinstance(op, ast.Div) and b[-1] and not b[:-1].any():
                return np.asarray(a / b[-1])
    raise SyntaxError


def parse(rule: str, names: list[str]) -> list[tuple[Array, int]]:
    """Each comparison as left minus right, and its side: 1 for ≤, −1 for ≥, 0 for =."""
    text = re.sub(r"(?<![<>=!])=(?!=)", "==", rule.replace("≤", "<=").replace("≥", ">=").strip())
    try:
        tree = ast.parse(text, mode="eval").body
        if not isinstance(tree, ast.Compare):
            raise SyntaxError
        terms = [coefficients(node, names) for node in (tree.left, *tree.comparators)]
        sides = [SIDES[type(op)] for op in tree.ops]
        rows = [(a - b, side) for (a, b), side in zip(pairwise(terms), sides, strict=True)]
        if not all(row[:-1].any() and np.isfinite(row).all() for row, _ in rows):
            raise SyntaxError
    except (SyntaxError, KeyError, RecursionError, OverflowError):
        raise InputError(
            f"The rule {rule!r} is not a linear comparison of inputs. Write it like 'a + 2*b <= 5' or 'a + b = 1'."
        ) from None
    return rows


class Polytope:
    """The points that obey the rules, in coordinates u that run linearly from 0 to 1 over each range involved."""

    def __init__(self, space: Space, rules: Sequence[str]) -> None:
        self.space, self.rules = space, rules
        parsed = [row for rule in rules for row in parse(rule, space.names)]
        rows, sides = (
            np.array([row * (side or 1) for row, side in parsed]),
            np.array([side for _, side in parsed]),
        )
        self.columns = np.flatnonzero(rows[:, :-1].any(axis=0))
        self.kinds = [self._bounded(space.names[i]) for i in self.columns]
        self.low = np.array([kind.low for kind in self.kinds])
        self.span = np.array([kind.high for kind in self.kinds]) - self.low
        A, b = rows[:, self.columns] * self.span, -rows[:, -1] - rows[:, self.columns] @ self.low
        norms = np.linalg.norm(A, axis=1)
        A, b, equal, box = A / norms[:, None], b / norms, sides == 0, np.eye(len(self.columns))
        self.equalities, self.targets = A[equal], b[equal]
        self.walls = np.vstack([A[~equal], box, -box])
        self.limits = np.concatenate([b[~equal], np.ones(len(box)), np.zeros(len(box))])
        self.along = box - np.linalg.pinv(self.equalities) @ self.equalities
        self.centre = self._deepest_point()

    def _bounded(self, name: str) -> Real:
        kind = self.space.inputs[name]
        if not isinstance(kind, Real):
            raise InputError(
                f"A linear rule names {name!r}, which is not a number with bounds. Use a function instead."
            )
        return kind

    def _deepest_point(self) -> Array:
        from scipy.optimize import linprog

        count, reach = len(self.columns), np.linalg.norm(self.walls @ self.along, axis=1)
        equalities = np.column_stack([self.equalities, np.zeros(len(self.targets))])
        cost = np.append(np.zeros(count), -1)
        found = linprog(cost, np.column_stack([self.walls, reach]), self.limits, equalities, self.targets, (0, 1))
        if not found.success:
            raise InputError(
                f"No inputs within their bounds obey {listing(map(repr, self.rules))}. Loosen a rule or a bound."
            )
        return np.asarray(found.x[:count])

    def _coordinates(self, X: Array) -> Array:
        values = [kind.unrounded(X[:, i]) for kind, i in zip(self.kinds, self.columns, strict=True)]
        return np.asarray((np.column_stack(values) - self.low) / self.span)

    def _placed(self, X: Array, u: Array) -> Array:
        X = X.copy()
        for kind, i, values in zip(self.kinds, self.columns, (self.low + u.clip(0, 1) * self.span).T, strict=True):
            X[:, i] = kind.snap(kind.encode(values))
        return X

    def holds(self, X: Array) -> Mask:
        u = self._coordinates(X)
        inside = (u @ self.walls.T <= self.limits + TOLERANCE).all(axis=1)
        return np.asarray(inside & (abs(u @ self.equalities.T - self.targets) <= TOLERANCE).all(axis=1))

    def _reach(self, u: Array, direction: Array) -> Array:
        """How far each point can move along its direction before it meets a wall."""
        speed, room = direction @ self.walls.T, np.maximum(self.limits - u @ self.walls.T, 0)
        return np.asarray(np.divide(room, speed, out=np.full_like(speed, 1e6), where=speed > 1e-12).min(axis=1))

    def _rounded(self, X: Array, u: Array) -> Array:
        """Stepped inputs go to their grids, and the others make up for it."""
        u, free = self._coordinates(self._placed(X, u)), np.array([kind.step is None for kind in self.kinds])
        u -= (u @ self.equalities.T - self.targets) @ np.linalg.pinv(self.equalities * free).T
        return self._placed(X, u)

    def mend(self, X: Array) -> Array:
        """Nearby points that obey the rules. Those that were beyond a wall end on it."""
        u = self._coordinates(X)
        for _ in range(PROJECTIONS if len(self.targets) else 1):
            u = self.centre + (u.clip(0, 1) - self.centre) @ self.along
        outward = u - self.centre
        return self._rounded(X, self.centre + np.minimum(self._reach(self.centre[None], outward), 1)[:, None] * outward)

    def scatter(self, X: Array, rng: np.random.Generator) -> Array:
        """X with the inputs involved drawn uniformly, by hit-and-run (Smith, 1984)."""
        u = np.tile(self.centre, (len(X), 1))
        for _ in range(WALK_STEPS_PER_INPUT * len(self.columns)):
            direction = rng.standard_normal(u.shape) @ self.along
            u += rng.uniform(-self._reach(u, -direction), self._reach(u, direction))[:, None] * direction
        return self._rounded(X, u)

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
FINEST_TOLERANCE = 1e-15
# A region no deeper than this, as a share of the ranges, is flat.
FLAT = 1e-8
WALK_STEPS_PER_INPUT = 25
PROJECTIONS = 30
SIDES = {ast.LtE: 1, ast.Lt: 2, ast.GtE: -1, ast.Gt: -2, ast.Eq: 0}


def coefficients(node: ast.expr, names: list[str]) -> Array:
    """An expression's coefficient for each input, then its constant. It is read, never run."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return np.append(np.zeros(len(names)), float(number))
        case ast.Name(id=name) | ast.Constant(value=str() as name):
            return np.asarray(np.eye(len(names) + 1)[names.index(match(name, names, "input"))])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return coefficients(operand, names) * (-1 if isinstance(sign, ast.USub) else 1)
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
    """Each comparison as left minus right, and its side: 1 for ≤, −1 for ≥, twice that if strict, 0 for =."""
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
    except InputError as error:
        raise InputError(f"The rule {rule!r}: {error}") from None
    except (SyntaxError, ValueError, KeyError, RecursionError, OverflowError):
        raise InputError(
            f"The rule {rule!r} is not a linear comparison of inputs. Write it like 'a + 2*b <= 5' or 'a + b = 1', "
            "with quotes around a name that is not one word, or give a function."
        ) from None
    return rows


class Polytope:
    """The points that obey the rules, in coordinates u that run linearly from 0 to 1 over each range involved."""

    def __init__(self, space: Space, rules: Sequence[str]) -> None:
        self.space, self.rules = space, rules
        parsed = [row for rule in rules for row in parse(rule, space.names)]
        rows = np.array([row * (-1 if side < 0 else 1) for row, side in parsed])
        self.equal, self.strict = (np.array([abs(side) == size for _, side in parsed]) for size in (0, 2))
        self.columns = np.flatnonzero(rows[:, :-1].any(axis=0))
        self.kinds = [self._bounded(space.names[i]) for i in self.columns]
        self.low = np.array([kind.low for kind in self.kinds], float)
        self.span = np.array([kind.high for kind in self.kinds]) - self.low
        rows /= np.linalg.norm(rows[:, self.columns] * self.span, axis=1, keepdims=True)
        self.factors, self.constants = rows[:, self.columns], rows[:, -1]
        A, b, box = self.factors * self.span, -self.constants - self.factors @ self.low, np.eye(len(self.columns))
        self.equalities, self.targets = A[self.equal], b[self.equal]
        self.walls = np.vstack([A[~self.equal], box, -box])
        self.limits = np.concatenate([b[~self.equal], np.ones(len(box)), np.zeros(len(box))])
        self.centre = self._deepest_point()

    def _bounded(self, name: str) -> Real:
        kind = self.space.inputs[name]
        if not isinstance(kind, Real):
            raise InputError(
                f"A linear rule names {name!r}, which is not a number with bounds. Use a function instead."
            )
        return kind

    def _deepest_point(self) -> Array:
        """Walls that leave no room between them, such as a + b ≤ 1 and a + b ≥ 1, become equalities on the way."""
        from scipy.optimize import linprog

        count = len(self.columns)
        while True:
            self.along = np.eye(count) - np.linalg.pinv(self.equalities, 1e-10) @ self.equalities
            walls = np.column_stack([self.walls, np.linalg.norm(self.walls @ self.along, axis=1)])
            equalities = np.column_stack([self.equalities, np.zeros(len(self.targets))])
            found = linprog(np.append(np.zeros(count), -1), walls, self.limits, equalities, self.targets, (0, 1))
            if not found.success:
                raise InputError(
                    f"No inputs within their bounds obey {listing(map(repr, self.rules))}. Loosen a rule or a bound."
                )
            tight = found.ineqlin.marginals < -FLAT
            if found.x[count] > FLAT or not tight.any():
                return np.asarray(found.x[:count])
            self.equalities = np.vstack([self.equalities, self.walls[tight]])
            self.targets = np.append(self.targets, self.limits[tight])
            self.walls, self.limits = self.walls[~tight], self.limits[~tight]

    def _values(self, X: Array) -> Array:
        return np.column_stack([kind.unrounded(X[:, i]) for kind, i in zip(self.kinds, self.columns, strict=True)])

    def _coordinates(self, X: Array) -> Array:
        return np.asarray((self._values(X) - self.low) / self.span)

    def _placed(self, X: Array, u: Array) -> Array:
        X = X.copy()
        for kind, i, values in zip(self.kinds, self.columns, (self.low + u.clip(0, 1) * self.span).T, strict=True):
            X[:, i] = kind.snap(kind.encode(values))
        return X

    def holds(self, X: Array) -> Mask:
        values = self._values(X)
        excess, size = values @ self.factors.T + self.constants, abs(values) @ abs(self.factors.T)
        # At the low end of a log scale, a share of the whole range would be no small error.
        tolerance = np.minimum(TOLERANCE * size, TOLERANCE) + FINEST_TOLERANCE * (1 + size)
        excess = np.where(self.equal, abs(excess), excess)
        return np.asarray((excess <= np.where(self.strict, -tolerance, tolerance)).all(axis=1))

    def _reach(self, u: Array, direction: Array) -> Array:
        """How far each point can move along its direction before it meets a wall."""
        speed, room = direction @ self.walls.T, np.maximum(self.limits - u @ self.walls.T, 0)
        return np.asarray(np.divide(room, speed, out=np.full_like(speed, 1e3), where=speed > 1e-12).min(axis=1))

    def _rounded(self, X: Array, u: Array, dither: Array | float = 0.0) -> Array:
        """Stepped inputs go to their grids one by one, and those still free make up for each.

        `dither` is in steps. Without it, many small fractions would all round to zero.
        """
        u, free, dither = u.copy(), np.ones(len(self.kinds), bool), np.broadcast_to(dither, u.shape)
        for i, kind in enumerate(self.kinds):
            if kind.step:
                values = kind.on_grid(self.low[i] + u[:, i] * self.span[i] + dither[:, i] * kind.step)
                u[:, i], free[i] = (values - self.low[i]) / self.span[i], False
                u -= (u @ self.equalities.T - self.targets) @ np.linalg.pinv(self.equalities * free, 1e-10).T
        return self._placed(X, u)

    def _pulled_in(self, u: Array, centre: Array) -> Array:
        """Points beyond a wall come back to it on the line to the centre, or just short of a strict one."""
        reach = self._reach(centre[None], u - centre) * (1 - 1e-6 * self.strict.any())
        return np.asarray(centre + np.minimum(reach, 1)[:, None] * (u - centre))

    def mend(self, X: Array) -> Array:
        """Nearby points that obey the rules. Those that were beyond a wall end on it."""
        u, normals = self._coordinates(X), self.walls @ self.along
        lengths = np.maximum(np.vecdot(normals, normals), FLAT)
        for _ in range(PROJECTIONS):
            u = self.centre + (u.clip(0, 1) - self.centre) @ self.along
            excess = np.maximum(u @ self.walls.T - self.limits, 0) / lengths
            u -= excess.max(axis=1, keepdims=True) * normals[excess.argmax(axis=1)]
        return self._rounded(X, self._pulled_in(u, self.centre))

    def scatter(self, X: Array, rng: np.random.Generator, stretch: float = 1.0) -> Array:
        """X with the inputs involved drawn uniformly by hit-and-run (Smith, 1984), then stretched towards the walls."""
        u = np.tile(self.centre, (len(X), 1))
        for step in range(WALK_STEPS_PER_INPUT * len(self.columns)):
            # Differences between walkers take the region's shape, without which a sliver would never be crossed.
            direction = rng.permutation(u) - rng.permutation(u) if step % 3 else rng.standard_normal(u.shape)
            direction = direction @ self.along
            direction /= np.maximum(np.linalg.norm(direction, axis=1, keepdims=True), FLAT)
            direction = direction @ self.along
            u += rng.uniform(-self._reach(u, -direction), self._reach(u, direction))[:, None] * direction
        middle = u.mean(axis=0)
        return self._rounded(
            X, self._pulled_in(middle + stretch * (u - middle), middle), rng.uniform(-0.5, 0.5, u.shape)
        )

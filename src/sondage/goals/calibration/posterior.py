"""The inputs' posterior, given the measurements: its samples, the solutions that they form, and whether any matches."""

from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.special import chdtri, softmax, stdtrit

from sondage.arrays import Array, Indices
from sondage.goals.calibration.matching import NOISE_RANGE, Matching
from sondage.goals.calibration.ridges import glided
from sondage.goals.calibration.sampling import PARTICLES, log_likelihood, log_prior, resampled, sample
from sondage.goals.goal import too_few_to_conclude
from sondage.goals.opening import distances

# The chance that the true inputs are said not to match, through bad luck in the noise.
FALSE_ALARM = 1e-3
# Samples are drawn this close to the plane of an equality rule, in columns, and then moved onto it.
SLAB = 0.01
# Two solutions are apart if the log density dips by this much between them.
VALLEY = 3.0
LONGEST_LINKS, SMALLEST_SHARE, MOST_SOLUTIONS = 48, 0.02, 12
SCORES = np.linspace(-6, 6, 1201)


class Posterior:
    def __init__(self, matching: Matching) -> None:
        self.matching, self.at, self.space = matching, matching.mismatch.at, matching.space

    @cached_property
    def matches(self) -> bool | None:
        """None while the best inputs do not match, but the models' doubt leaves room for some that do."""
        matching, count = self.matching, self.matching.count
        noise, limit = 1.0 if matching.mismatch.knows_noise else NOISE_RANGE[1], chdtri(count, FALSE_ALARM)
        if count * (self.at(matching.minima).misfit.min() / noise) ** 2 <= limit:
            return True
        X = np.vstack([matching.survey[0], matching.minima, matching.plausible(noise, 32, 0.0)])
        made, listed = len(matching.belief.made), matching.region.listed
        is_early = too_few_to_conclude(made + matching.belief.cheap, made, self.space)
        is_early &= listed is None or made < len(listed)
        return None if is_early or (self.at(X).whitened(noise)[0] ** 2).sum(axis=1).min() <= limit else False

    @cached_property
    def noise(self) -> float:
        """In the misfit's units: as given, or else what is left over at the best inputs."""
        matching, spare = self.matching, self.matching.count - len(self.space)
        if matching.mismatch.knows_noise:
            return max(matching.left, 1.0) if self.matches is False else 1.0
        # Widened so that the 95% intervals are Student's, since few spare measurements say little of the noise.
        widening = np.sqrt(matching.count / spare) * stdtrit(spare, 0.975) / 1.96 if spare > 0 else 1.0
        return max(float(widening * matching.left), NOISE_RANGE[0])

    def _terms(self, X: Array) -> Array:
        """Their squares sum to −2 log likelihood, except in the outputs that are more than the inputs can move.

        In those the likelihood would favour any point at which the models are sure of themselves, and so pull the
        samples towards the runs. There, doubt costs only as much as it can gain by hiding the noise.
        """
        scores, volume = self.at(X).whitened(self.noise)
        spare = max(self.matching.count - len(self.space), 0)
        each = volume.clip(0) / self.matching.count
        return np.column_stack([scores, np.sqrt((self.matching.count - spare) * each - spare * np.expm1(-each))])

    def _log_density(self, X: Array) -> Array:
        return np.asarray(log_likelihood(self._terms, X) - 0.5 * (self.space.surprise(X) ** 2).sum(axis=1))

    def _placed(self, U: Array) -> tuple[Array, Array]:
        """The points that normal scores stand for, and how far each was from the plane of any equality rules."""
        drawn, polytope = self.space.from_scores(U), self.matching.region.polytope
        X = polytope.mend(drawn) if polytope and len(polytope.targets) else drawn
        return X, X - drawn

    def _scores(self, X: Array) -> Array:
        """About the inverse of `from_scores`, with a setting on a grid in the middle of its step."""
        columns = [kind.from_scores(SCORES) for kind in self.space.inputs.values()]
        ends = [[c.searchsorted(x, side) for c, x in zip(columns, X.T, strict=True)] for side in ("left", "right")]
        return np.asarray(SCORES[np.clip(ends, 200, len(SCORES) - 201)].mean(axis=0).T)

    @cached_property
    def samples(self) -> Array:
        matching, rng = self.matching, self.matching.belief.random(8)
        if matching.region.listed is not None:
            X = matching.survey[0]
            return np.asarray(X[resampled(softmax(self._log_density(X)), PARTICLES, rng)])

        def terms(U: Array) -> Array:
            X, off = self._placed(U)
            return np.where(matching.allows(X)[:, None], np.hstack([off / SLAB, self._terms(X)]), np.nan)

        settings = np.array([float(kind.settings) for kind in self.space.inputs.values()])
        steps = np.where(matching.few, 0, np.maximum(4 / settings, 1e-5))
        U = sample(terms, self._scores(matching.minima[:8]), steps, rng)
        if not len(U):
            return matching.minima[:1]

        def ridge(U: Array) -> tuple[Array, Array]:
            X, off = self._placed(U)
            gaps = self.at(X)
            widths = 0.5 * np.log1p((gaps.sd / self.noise) ** 2).mean(axis=1)
            return np.hstack([off / SLAB, gaps.mean / self.noise]), widths

        U = glided(U, ridge, lambda U: log_likelihood(terms, U) + log_prior(U), steps * ~matching.stepped, rng)
        return self._placed(U)[0]

    def _groups(self, X: Array) -> Indices:
        """A label for each distinct sample. Their shortest tree is cut where it crosses a valley or a category."""
        categorical = self.space.categorical
        scaled = np.where(categorical, X, 0.01 * X / (X.std(axis=0) + 1e-12))
        tree = minimum_spanning_tree(np.sqrt(distances(scaled, scaled, self.matching.region)) + 1e-7).tocoo()
        longest = np.argsort(-tree.data)[:LONGEST_LINKS]
        first, last = X[tree.row[longest]], X[tree.col[longest]]
        path = np.where(categorical, first, np.linspace(first, last, 7)).reshape(-1, X.shape[1])
        heights = self._log_density(path).reshape(7, -1)
        tree.data[longest[heights.min(axis=0) < np.minimum(heights[0], heights[-1]) - VALLEY]] = 0
        tree.data[(X[tree.row] != X[tree.col])[:, categorical].any(axis=1)] = 0
        tree.eliminate_zeros()
        return np.asarray(connected_components(tree, directed=False)[1])

    @cached_property
    def solutions(self) -> tuple[Array, Array]:
        """The best point of each group of samples, and each group's share; the largest first."""
        X, counts = np.unique(self.samples, axis=0, return_counts=True)
        groups = self._groups(X) if len(X) > 1 else np.zeros(1, np.intp)
        shares, loss = np.bincount(groups, counts) / counts.sum(), self.matching.loss(X, self.at(X), self.noise)
        order = np.argsort(-shares, kind="stable")[: np.clip((shares >= SMALLEST_SHARE).sum(), 1, MOST_SOLUTIONS)]
        starts = X[[np.where(groups == group, loss, np.inf).argmin() for group in order]]
        found, kept = self.matching.polished(starts, self.matching.noise), shares[order]
        # A descent that ends in another group shows that the two are one solution.
        homes = groups[distances(found, X, self.matching.region).argmin(axis=1)]
        _, firsts, joined = np.unique(homes, return_index=True, return_inverse=True)
        kept = np.bincount(joined, kept).astype(float)
        return found[firsts][np.argsort(-kept, kind="stable")], -np.sort(-kept)

    @cached_property
    def best(self) -> Array:
        X = np.vstack([self.matching.minima, self.solutions[0]])
        return X[[self.matching.loss(X, self.at(X), self.matching.noise).argmin()]]

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """For each input that is a number: the range of the middle 95% of the samples."""
        ends = np.quantile(self.samples, [0.025, 0.975], axis=0, method="nearest")
        columns = zip(self.space.inputs.items(), ends.T, self.space.categorical, strict=True)
        return {
            name: tuple(kind.decode(pair).tolist())
            for (name, kind), pair, is_label in columns
            if not is_label and name in self.space.arguments
        }

    @cached_property
    def surrogate_error(self) -> float:
        """The models' root mean square error over the samples, in the misfit's units."""
        return float(np.sqrt(np.mean(self.at(self.samples).sd ** 2)))

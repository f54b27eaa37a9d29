"""Data-driven additive kernels: which inputs matter, which of them interact, and one kernel for each clique.

The search goes forward from no inputs. Under the fit so far, the evidence that a few smooth features would add has a
closed form, so every input and every pair can be screened at the price of a matrix product. The winners join the
graph, the sum of kernels is fitted again, and whatever that fit has no use for is dropped.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from math import log

import numpy as np

from sondage.arrays import Array
from sondage.gp.exact import ExactGP
from sondage.gp.fitting import Estimate, estimate, says_nothing
from sondage.gp.formulas import Operation, Term, rewritten, terms
from sondage.gp.likelihood import Form
from sondage.gp.member import Data
from sondage.gp.replicates import leading
from sondage.gp.spec import GP

Clique = tuple[int, ...]
MOST_SITES, MOST_ROUNDS, MOST_CLIQUES = 600, 14, 40
WAVES, PAIR_WAVES, SHORTLIST = 6, 4, 150
# Evidence that a candidate must add, beyond the log of how many there were to choose from.
MARGIN = 1.0
IDLE_LENGTH, IDLE_SHARE = 60.0, 1e-7


def groups_of(spec: GP, inputs: int) -> list[Clique]:
    return sorted({term.columns(inputs) for term in terms(spec.formula) if term.inputs})


def on_cliques(spec: GP, cliques: Iterable[Clique]) -> GP:
    """The member with a kernel for each clique. It keeps its name."""
    each = [rewritten(spec.formula, lambda t, c=c: replace(t, inputs=tuple(f"#{i}" for i in c))) for c in cliques]  # type: ignore[misc]
    return replace(
        spec, kernel=str(Operation("+", tuple(each)) if each else Term("constant")), structure="joint", name=spec.label
    )


def joined(cliques: Iterable[Clique], additions: Iterable[Clique]) -> list[Clique]:
    """The maximal cliques once the additions, which are inputs or pairs, have joined the graph."""
    found = {frozenset(clique) for clique in cliques}
    for added in map(frozenset, additions):
        ends = [[clique for clique in found if i in clique] for i in added]
        found |= {added, *(added | (first & second) for first in ends[0] for second in ends[-1] if len(added) == 2)}
        found = {clique for clique in found if not any(clique < other for other in found)}
    return sorted(tuple(sorted(clique)) for clique in found)


def features(X: Array) -> Array:
    """(d, n, waves) cosines of each input's rank, fading with their order. Categories have a rank each."""
    ranks = np.array(
        [
            (np.searchsorted(s, x, "left") + np.searchsorted(s, x, "right")) / 2
            for x, s in zip(X.T, np.sort(X.T), strict=True)
        ]
    )
    waves = np.cos(np.pi * ranks[..., None] / len(X) * np.arange(1, WAVES + 1)) / np.sqrt(np.arange(1, WAVES + 1))
    return np.asarray(waves - waves.mean(axis=1, keepdims=True))


@dataclass(frozen=True)
class Screen:
    member: ExactGP
    waves: Array

    def gains(self, candidates: list[Clique]) -> Array:
        """max over v of ½[bᵀ(A + I/v)⁻¹b − log|I + vA|], with A = ΦᵀPΦ and b = ΦᵀPz for the candidate's features Φ."""
        solution, found = self.member.solution, []
        residual = solution.residual / np.sqrt(np.mean(solution.residual**2) + 1e-300)
        for first, *second in candidates:
            own = self.waves[first]
            for other in second:
                own = (own[:, :PAIR_WAVES, None] * self.waves[other][:, None, :PAIR_WAVES]).reshape(len(own), -1)
            whitened = solution.whiten(own.T.copy())
            whitened -= (whitened @ solution.basis) @ solution.basis.T
            values, vectors = np.linalg.eigh(whitened @ whitened.T)
            odds = np.geomspace(0.1, 1e4, 16)[:, None] / (values[-1] + 1e-300)
            shown = (whitened @ residual @ vectors) ** 2
            found.append(
                0.5 * (odds * shown / (1 + odds * abs(values)) - np.log1p(odds * abs(values))).sum(axis=1).max()
            )
        return np.array(found)

    def likely_pairs(self, active: set[int]) -> list[Clique]:
        """Pairs whose features go with the residuals. Those with inputs that are known to matter come first."""
        inputs, sites, _ = self.waves.shape
        flat = self.waves[..., :PAIR_WAVES].transpose(1, 0, 2).reshape(sites, -1)
        shown = ((flat.T * self.member.solution.alpha) @ flat).reshape(inputs, PAIR_WAVES, inputs, PAIR_WAVES)
        known = np.isin(np.arange(inputs), list(active))
        scores = np.triu((shown**2).sum(axis=(1, 3)) * 1.3 ** np.add.outer(known * 1, known * 1), 1)
        best = np.transpose(np.unravel_index(np.argsort(-scores, axis=None)[:SHORTLIST], scores.shape)).tolist()
        pairs = {(i, j) for i, j in best if i < j} | set(combinations(sorted(active), 2) if len(active) < 25 else ())
        return sorted(pairs)


def promising(fitted: Estimate, data: Data, cliques: list[Clique], tried: set[Clique]) -> list[Clique]:
    member, inputs = fitted.posterior(data), data.X.shape[1]
    screen, active = Screen(member, features(data.X[member.sites.first])), {i for clique in cliques for i in clique}
    candidates = [(i,) for i in range(inputs)] + screen.likely_pairs(active)
    candidates = [c for c in candidates if c not in tried and not any(set(c) <= set(clique) for clique in cliques)]
    rivals = [inputs ** len(set(c) - active) * max(len(active), 1) ** len(set(c) & active) / len(c) for c in candidates]
    gains = screen.gains(candidates) - np.log(rivals) - MARGIN
    return [candidates[j] for j in np.argsort(-gains)[:6] if gains[j] > max(0, 0.25 * gains.max())]


def parts_of(fitted: Estimate, cliques: list[Clique]) -> dict[Clique, tuple[Array, float]]:
    """Each clique's log length scales, and its log share of the variance."""
    if not cliques:
        return {}
    theta, ends = fitted.process.kernel_theta, np.cumsum([len(clique) for clique in cliques], dtype=int)
    odds = theta[ends[-1] :] if len(cliques) > 1 else np.zeros(len(cliques))
    shares = odds - np.logaddexp.reduce(odds)
    return {c: (theta[end - len(c) : end], share) for c, end, share in zip(cliques, ends, shares, strict=True)}


def refitted(spec: GP, data: Data, cliques: list[Clique], before: Estimate, old: list[Clique]) -> Estimate:
    """Each clique starts from the old ones that share its inputs."""
    spec, parts, lengths, odds = on_cliques(spec, cliques), parts_of(before, old), [], []
    for clique in cliques:
        related = sorted((c for c in old if set(c) & set(clique)), key=lambda c: (c == clique, parts[c][1]))
        known = {i: length for c in related for i, length in zip(c, parts[c][0], strict=True)}
        lengths += [known.get(i, log(0.4)) if clique in old else min(known.get(i, -1), 0.5) for i in clique]
        odds.append(max(parts[related[-1]][1], -6) if related else -2.0)
    names, (*_, output, noise) = list(Form(spec, data).parts), before.process.hyperparameters.values()
    kernel = [*lengths, *(np.array(odds) - np.mean(odds)).tolist() * (len(cliques) > 1)]
    noise = [*noise[:-1], float(np.clip(noise[-1] - 1, -12, -1))] if data.noise is None else noise
    return estimate(spec, data, dict(zip(names, [kernel, [], output, noise], strict=True)), 0.7)


def in_use(fitted: Estimate, cliques: list[Clique]) -> list[Clique]:
    parts = parts_of(fitted, cliques)
    kept = {
        tuple(i for i, length in zip(clique, lengths, strict=True) if length < log(IDLE_LENGTH))
        for clique, (lengths, share) in parts.items()
        if share > log(IDLE_SHARE)
    }
    return sorted(c for c in kept if c and not any(set(c) < set(other) for other in kept))


def grouped_estimate(spec: GP, data: Data) -> Estimate:
    head, cliques, tried = leading(data, MOST_SITES), list[Clique](), set[Clique]()
    ungrouped = replace(spec, structure="joint", name=spec.label)
    if says_nothing(head):
        return estimate(ungrouped, data)
    best = estimate(on_cliques(spec, []), head)
    for _ in range(MOST_ROUNDS):
        additions = promising(best, head, cliques, tried)
        wider = joined(cliques, additions)
        if not additions or len(wider) > MOST_CLIQUES:
            break
        found = refitted(spec, head, wider, best, cliques)
        if found.log_evidence > best.log_evidence:
            best, cliques = found, wider
            if (fewer := in_use(best, cliques)) != cliques and fewer:
                found = refitted(spec, head, fewer, best, cliques)
                if found.log_evidence > best.log_evidence - 1:
                    best, cliques = found, fewer
        else:
            tried.update(additions)
    return estimate(best.spec, data, best.process.hyperparameters) if cliques else estimate(ungrouped, data)

"""Weighing the members of a pool."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax

from sondage.arrays import Array
from sondage.gp.calibrated import Calibrated
from sondage.gp.fitting import Estimate
from sondage.gp.kinds import fitted
from sondage.gp.member import Data, Member
from sondage.gp.output_warps import spread
from sondage.gp.spec import GP
from sondage.surrogate.pool import SMALLEST_WEIGHT, Pool, held_out_measurements, joint_log_density

# Held-out errors at fitted hyperparameters are too small by about exp(FLATTERY × flexibility).
FLATTERY = 2.5
EVIDENCE_TEMPERATURE = 15.0
# A member whose variance between the runs is more than this share of the results' own gets little for its evidence.
WILD = 0.05
MOST_MEMBERS = 6
BAYES_REFITS_EVERY_ROW_UP_TO = 40


def calibrated(member: Member, data: Data, sampled: bool = False) -> Member:
    """Allows for what a plug-in variance leaves out: doubt about the hyperparameters, and about the model."""
    unsampled = 1.0 if sampled else np.exp(2 * member.flexibility)
    return Calibrated.around(member, data, float((1 + 10 / max(len(data), 10)) * unsampled))


def by_evidence(members: Sequence[Member]) -> Array:
    return np.asarray(np.maximum(softmax([member.log_evidence for member in members]), SMALLEST_WEIGHT))


def held_out_errors(members: Sequence[Member], data: Data) -> Array:
    """(n, q), as shares of the output's scale."""
    errors = [member.link.moments(*held_out_measurements(member))[0] - data.y for member in members]
    return np.asarray(np.transpose(errors) / spread(data.y)).clip(-1e6, 1e6)


def stack(errors: Array, penalties: Array) -> Array:
    """Weights w that sum to 1 and minimise mean((errors·w)²) + Σ penaltyⱼwⱼ²."""
    risks = (errors**2).mean(axis=0) + penalties + 1e-30
    system = np.vstack([errors / np.sqrt(len(errors)), np.diag(np.sqrt(penalties))]) / np.sqrt(risks.min())
    # The cost is homogeneous, so a soft constraint on the sum changes only the solution's length.
    found = nnls(np.vstack([system, np.ones(len(risks))]), np.append(np.zeros(len(system)), 1), maxiter=1000)[0]
    # Weights also serve as a prior: each member keeps as much as it can without harming the mixture.
    weights = np.maximum(found / found.sum(), 0.005 * risks.min() / risks)
    return np.asarray(weights / weights.sum())


def by_stacking(members: Sequence[Member], data: Data) -> Array:
    return stack(held_out_errors(members, data), np.zeros(len(members)))


def wildness_of(members: Sequence[Member], data: Data, probes: Array) -> Array:
    """Each member's mean variance between the runs, over that of the results."""
    views = [member.at(probes) for member in members]
    variances = [m.link.moments(v.mean, v.variance)[1].mean() for m, v in zip(members, views, strict=True)]
    return np.asarray(np.minimum(np.array(variances) / spread(data.y) ** 2, 1e12))


def robust(members: Sequence[Member], data: Data, probes: Array) -> Array:
    """A blend of stacking, which gives the best mean, and evidence, which keeps cautious members in the pool.

    Both are held back from members that are wild between the runs, and stacking from those with poor evidence.
    """
    errors = held_out_errors(members, data) * np.exp(FLATTERY * np.array([member.flexibility for member in members]))
    wildness = wildness_of(members, data, probes)
    evidence = np.array([member.log_evidence for member in members])
    disfavour = np.exp(np.minimum((evidence.max() - evidence) / EVIDENCE_TEMPERATURE, 3))
    stacked = stack(errors, (0.2 * (errors**2).mean(axis=0) + 0.5 * wildness) * disfavour)
    return np.asarray(stacked + 2 * softmax(evidence / 2.5) / (1 + (wildness / WILD) ** 2))


def pruned(pool: Pool, most: int | None = None) -> Pool:
    """The members that matter, and always one that can explain any result."""
    order = np.argsort(-pool.weights, kind="stable")
    kept = [j for j in order[: most or MOST_MEMBERS] if pool.weights[j] >= 0.03 * pool.weights.max()]
    unbounded = [j for j in order if np.isfinite(pool.members[j].link.latent(np.array([-1e100, 1e100]))).all()]
    kept += [j for j in unbounded[:1] if j not in kept]
    return Pool([pool.members[j] for j in kept], pool.weights[kept] / pool.weights[kept].sum(), pool.data)


def by_bayes(specs: Sequence[GP], data: Data) -> Array:
    """Fauriat's equation 11, from equal weights on the first 2d + 4 rows.

    Each weight is multiplied by the density that its member gave the next result before seeing it, and the
    member is refitted. Past 40 rows, results are taken a tenth at a time. Ridges go on from their last fit.
    """
    log_weights = np.zeros(len(specs))
    for j, spec in enumerate(specs):
        seen, known = 2 * data.X.shape[1] + 4, None
        while seen < len(data) and np.isfinite(log_weights[j]):
            step = 1 if seen < BAYES_REFITS_EVERY_ROW_UP_TO else seen // 10
            before, more = data.take(slice(seen)), data.take(slice(seen, seen + step))
            found = fitted(spec, before, known)
            member = found.posterior(before)
            known = found.known if spec.ridges and isinstance(found, Estimate) else None
            explains = np.isfinite(member.link.latent(more.y)).all()
            log_weights[j] += joint_log_density(member, more) if explains else -np.inf
            seen += step
    return np.asarray(np.maximum(softmax(log_weights.clip(-1e300)), SMALLEST_WEIGHT))

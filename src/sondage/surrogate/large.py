"""The default pool for data too large for exact members.

Two members between them do what an exact one would. Inducing points average over all the rows, which suits smooth or
noisy responses. Nearest neighbours follow fine detail. Held-out errors decide which is kept, or how they are mixed.
Just past the switch, a response that needs very many inducing points gets one exact member in their place.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np
from scipy.special import ndtri

from sondage.arrays import Array
from sondage.errors import InputError
from sondage.gp import approximate
from sondage.gp.approximate.base import Approximate
from sondage.gp.approximate.inducing import Inducing, default_points
from sondage.gp.approximate.progress import report
from sondage.gp.approximate.search import Search
from sondage.gp.approximate.vecchia import DEFAULT_NEIGHBOURS, Vecchia
from sondage.gp.calibrated import Calibrated
from sondage.gp.exact import ExactGP
from sondage.gp.member import Data, Member
from sondage.gp.output_warps import keeps_one_sign, spread
from sondage.gp.process import Process
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP
from sondage.surrogate import weights
from sondage.surrogate.dense_selection import approximated, default_choice, finalists
from sondage.surrogate.memory import is_recent
from sondage.surrogate.mixture import Mixture
from sondage.surrogate.pool import Pool, held_out_measurements

MOST_EXACT_SITES = 4_000
ROWS_FOR_REFINING, ROWS_FOR_WEIGHING, ROWS_FOR_A_TRIAL = 1_200, 1_000, 8_000
# Inducing points cost rows × points², which is kept to about this where the limits allow.
WORK, FEWEST_POINTS, MOST_POINTS = 1e11, 1000, 2500
# Up to here, one exact member costs no more than the most inducing points, and is better.
SITES_FOR_ONE_EXACT = 6_000
# Inducing points are not worth a pass over the rows if a trial leaves this many times the neighbours' squared error.
HOPELESS = 5
# Held-out errors are noisy themselves: one more member must lower their sum of squares by this many mean squares.
SIGNIFICANT = 12.0
LATENT_WIDENING, LEAST_WIDENING = 1.2, 0.001
NARROWINGS = np.geomspace(0.25, 1, 15)
# A held-out error below this share of the results' spread marks a response as smooth and exact.
SMOOTH_ERROR = 0.01

Plain = Approximate | ExactGP


def is_large(data: Data) -> bool:
    return len(data) > MOST_EXACT_SITES and site_count(data) > MOST_EXACT_SITES


def errors_of(member: Member, data: Data, count: int = ROWS_FOR_WEIGHING) -> Array:
    means = member.link.moments(*held_out_measurements(member, count))[0]
    return np.asarray((means - data.y[: len(means)]) / spread(data.y)).clip(-1e6, 1e6)


def by_held_out(members: Sequence[Member], data: Data, rule: str) -> Array:
    """Stacking on a sample of the rows. The evidences of different approximations are not on one footing."""
    if rule == "bayes":
        raise InputError("weights='bayes' refits exact members row by row. Leave it out, or give weights='stacking'.")
    return weights.stack(np.transpose([errors_of(member, data) for member in members]), np.zeros(len(members)))


def rebuilt(spec: GP, known: Any, variance: float, data: Data, points: int = 0) -> Plain:
    """A member of these hyperparameters: exact, by its neighbours, or with at most so many inducing points."""
    search = Search(spec, data, known)
    process, flexibility = search.process(search.theta, variance), len(search.theta) / site_count(data)
    if spec.approximation == "exact":
        return ExactGP.build(process, data, 0.0, flexibility)
    if spec.approximation == "vecchia":
        return Vecchia(process, data, 0.0, flexibility, DEFAULT_NEIGHBOURS)
    return Inducing(process, data, 0.0, flexibility, default_points(process, data, points))


def global_members(processes: list[Process], data: Data, rival: Array) -> list[Plain]:
    """The process that inducing points serve best in a trial on some rows, unless `rival` errors are far less."""

    def member(process: Process, approximation: str, points: int = 0) -> Plain:
        return rebuilt(
            approximated(process.spec, approximation), process.hyperparameters, process.variance, data, points
        )

    trials = [cast(Inducing, member(process, "fitc", FEWEST_POINTS)) for process in processes]
    head = data.take(slice(ROWS_FOR_A_TRIAL))
    squares = [errors_of(trial.posterior(head), data, len(head)) ** 2 for trial in trials]
    best = int(np.argmin(np.sum(squares, axis=1)))
    most = int(np.clip(np.sqrt(WORK / len(data)), FEWEST_POINTS, MOST_POINTS))
    growth = most / FEWEST_POINTS if len(trials[best].points) == FEWEST_POINTS else 1
    if squares[best][: len(rival)].sum() > HOPELESS * growth**3 * (rival @ rival):
        return []
    if growth == 1:
        return [trials[best]]
    return [member(processes[best], "exact" if site_count(data) <= SITES_FOR_ONE_EXACT else "fitc", most)]


class Checked:
    """A member with its predictions of some held-out rows."""

    def __init__(self, plain: Plain) -> None:
        self.plain, self.y = plain, plain.data.y[:ROWS_FOR_WEIGHING]
        self.moments = [part[:ROWS_FOR_WEIGHING] for part in plain.held_out(ROWS_FOR_WEIGHING)]
        mean, variance, noise = self.moments
        scores = (plain.link.latent(self.y) - mean) ** 2 / (variance + noise)
        # With its variances multiplied by this, 95% of the rows lie inside their intervals.
        self.factor = max(float(np.quantile(scores, 0.95) / ndtri(0.975) ** 2), LEAST_WIDENING)
        self.latent_share = float(np.mean(variance / (variance + noise)))
        self.around = Calibrated.around(plain, plain.data, 1.0)
        means = plain.link.moments(*self.measurements(self.member(1.0)))[0]
        self.errors = ((means - self.y) / spread(plain.data.y)).clip(-1e6, 1e6)

    def member(self, narrowing: float) -> Calibrated:
        factor, share = self.factor * narrowing, self.latent_share
        if self.plain.data.noise is None:
            return replace(self.around, widening=factor, noise_widening=factor)
        # Given noise is kept, so the rest makes up the difference, as far as it can be told from that noise.
        return replace(self.around, widening=factor**share if factor < 1 else 1 + (factor - 1) / max(share, 0.3))

    def measurements(self, member: Calibrated) -> tuple[Array, Array]:
        mean, variance, noise = member.widened(*self.moments)
        return mean, variance + noise


def narrowed(checked: list[Checked], shares: Array) -> list[Calibrated]:
    """Members' disagreement widens a mixture, so their own error bars give way to it."""
    for narrowing in NARROWINGS if len(checked) > 1 else [1.0]:
        members = [each.member(float(narrowing)) for each in checked]
        means, variances = np.swapaxes([c.measurements(m) for c, m in zip(checked, members, strict=True)], 0, 1)
        levels = Mixture(shares, [member.link for member in members], means, variances).cdf(checked[0].y)
        if np.mean(abs(levels - 0.5) <= 0.475) >= 0.95:
            break
    # Held-out measurements say little of the doubt that lies under their noise.
    return [replace(member, widening=LATENT_WIDENING * member.widening) for member in members]


def worth_keeping(errors: Array) -> tuple[list[int], Array]:
    """Members are dropped, from the last, unless the stack is clearly worse without them."""

    def stacked(kept: list[int]) -> tuple[Array, float]:
        shares = weights.stack(errors[:, kept], np.zeros(len(kept)))
        return shares, float(np.mean((errors[:, kept] @ shares) ** 2))

    kept = list(range(errors.shape[1]))
    for j in reversed(kept.copy()):
        others = [i for i in kept if i != j]
        if others and stacked(others)[1] <= stacked(kept)[1] * (1 + SIGNIFICANT / len(errors)):
            kept = others
    return kept, stacked(kept)[0]


def searched_afresh(data: Data) -> tuple[list[Calibrated], Array]:
    if np.ptp(data.y) == 0:
        member = approximate.estimate(GP(approximation="vecchia"), data)
        return [Calibrated.around(member, data, LATENT_WIDENING)], np.ones(1)
    default = default_choice(data)
    local = finalists(data, default)
    checked = list(map(Checked, local))
    rival = min((each.errors for each in checked), key=np.std)
    if 0 < rival.std() < SMOOTH_ERROR:
        # Patches are too small to show how much a very smooth response can gain from distant runs.
        report("Refining the kernel", 0)
        default = default.refined(data.take(slice(ROWS_FOR_REFINING)))
    # Those that see all the rows at once come first: they are smooth, quick to ask, and gain most from more rows.
    checked = [*map(Checked, global_members([default.process, local[0].process], data, rival)), *checked]
    kept, shares = worth_keeping(np.transpose([each.errors for each in checked]))
    return narrowed([checked[j] for j in kept], shares), shares


def remembered(member: Calibrated) -> dict[str, Any]:
    plain: Any = member.plain
    points = len(plain.points) if plain.process.spec.approximation == "fitc" else 0
    values = {"hyperparameters": plain.process.hyperparameters, "variance": plain.process.variance, "points": points}
    return {"spec": asdict(plain.process.spec), **values, "widenings": [member.widening, member.noise_widening]}


def recalled(known: dict[str, Any], data: Data) -> Calibrated:
    member = rebuilt(GP(**known["spec"]), known["hyperparameters"], known["variance"], data, known["points"])
    widening, noise_widening = known["widenings"]
    _ = member.solution  # now, while progress is shown
    return replace(Calibrated.around(member, data, widening), noise_widening=noise_widening)


def specs_of(memory: dict[str, Any]) -> list[GP]:
    return [GP(**known["spec"]) for known in memory["large"]["members"]]


def note(members: list[dict[str, Any]], data: Data) -> dict[str, str]:
    """From the members as they are remembered. There is none if all are exact."""
    ways = dict.fromkeys(
        f"{known['points']:,} inducing points" if known["points"] else f"each point's {DEFAULT_NEIGHBOURS} nearest runs"
        for known in members
        if known["spec"]["approximation"] != "exact"
    )
    which = "some members" if any(known["spec"]["approximation"] == "exact" for known in members) else "the members"
    words = f"With {site_count(data):,} distinct inputs, more than {MOST_EXACT_SITES:,}, {which} are approximate"
    return {"note": f"{words}: they use {' and '.join(ways)}."} if ways else {}


def large_pool(data: Data, memory: dict[str, Any] | None, rule: object = "auto") -> tuple[Pool, dict[str, Any]]:
    """`memory` is from a fit to fewer of the runs. Its choices stand until the runs have grown by a good share."""
    if rule not in ("auto", "stacking"):
        raise InputError(
            f"weights={rule!r} is for exact members, and so for at most {MOST_EXACT_SITES:,} distinct inputs; these "
            f"are {site_count(data):,}. Leave weights out."
        )
    last = (memory or {}).get("large")
    logarithmic = last and any(known["spec"]["output_warp"] == "log" for known in last["members"])
    if last and is_recent(last, data) and (keeps_one_sign(data.y) or not logarithmic):
        members, shares = [recalled(known, data) for known in last["members"]], np.array(last["weights"])
    else:
        members, shares = searched_afresh(data)
        last = {"searched": len(data), "members": list(map(remembered, members)), "weights": shares.tolist()}
    return Pool(members, shares, data, note(last["members"], data)), {"searched": 0, "large": last}

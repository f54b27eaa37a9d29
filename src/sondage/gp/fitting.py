"""Finding an exact GP's hyperparameters: the most likely ones under weak priors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import log, sqrt

import numpy as np

from sondage.arrays import Array
from sondage.gp.boundary_doubt import with_doubt
from sondage.gp.descent import Minimum, descend, guessed_curvature
from sondage.gp.exact import ExactGP
from sondage.gp.formulas import terms
from sondage.gp.likelihood import NUGGET, VARYING_NUGGET, Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.openings import has_many_peaks, openings
from sondage.gp.output_warps import spread
from sondage.gp.process import Hyperparameters, Process
from sondage.gp.regimes import Regimes
from sondage.gp.replicates import leading, site_count
from sondage.gp.spec import GP
from sondage.gp.trends import Trend

# The likelihood often has one peak that interpolates and one that smooths, so a cold search tries both.
SMOOTHING, INTERPOLATING = -4.0, -14.0
ROWS_FOR_COLD_SEARCH = 130
ROWS_FOR_SECOND_LOOK = 500
MOST_SEARCH_ROWS = 1500
MOST_GAPS = 12_000_000
FEWEST_SITES = 3
EVIDENCE_PER_HYPERPARAMETER = 0.9
# A boundary can be placed to suit a few runs very closely, so the peak of its likelihood flatters it more.
EVIDENCE_PER_REGIME_HYPERPARAMETER = 2.9
MOST_OPENING_SITES = 450
WORSENING = 8.0
MISFIT = "misfit"
SLIGHT_NOISE = 0.003  # of the results' standard deviation


@dataclass(frozen=True)
class Estimate:
    """A GP's hyperparameters, and how well they explain the rows that they were fitted to."""

    process: Process
    log_evidence: float
    flexibility: float
    curvature: Array | None = None  # of the likelihood, where it was searched
    misfit: float = 0.0  # minus the log posterior, per row

    @property
    def spec(self) -> GP:
        return self.process.spec

    @property
    def known(self) -> Hyperparameters:
        """What a fit of the same member to more rows starts from."""
        variance = {f"variance {self.spec.output_warp}": [log(self.process.variance)]}
        return self.process.hyperparameters | variance | {MISFIT: [self.misfit]}

    @property
    def theta(self) -> Array:
        return np.concatenate([*self.process.hyperparameters.values()])

    def refined(self, data: Data, effort: float = 1.0) -> "Estimate":
        """The estimate from about three times the rows."""
        return estimate(self.process.spec, data, self.known, effort, self)

    def posterior(self, data: Data) -> ExactGP:
        member = ExactGP.build(self.process, data, self.log_evidence, self.flexibility)
        process = with_doubt(member)
        return member if process is self.process else ExactGP.build(process, data, self.log_evidence, self.flexibility)


def start(form: Form, known: Hyperparameters) -> Array:
    """Where to search from: known hyperparameters for the parts that have them, the prior for the rest."""
    theta = form.prior.centre.copy()
    for name, part in form.parts.items():
        if name in known and len(known[name]) == len(theta[part]):
            theta[part] = known[name]
    if NUGGET in form.parts and VARYING_NUGGET in known:
        theta[-1] = known[VARYING_NUGGET][-1]
    if form.noise_field and VARYING_NUGGET not in known:
        theta[-1] = max(known[NUGGET][0], -12) if NUGGET in known else SMOOTHING
    return theta.clip(form.prior.low, form.prior.high)


def other_peak(found: Minimum, known: Hyperparameters, earlier: Estimate | None, rows: int) -> Hyperparameters | None:
    """Where to search a second time, if noise may have been taken for signal or signal for noise."""
    nugget = found.theta[-1]
    if NUGGET not in known:
        return known | {NUGGET: [INTERPOLATING]} if nugget > INTERPOLATING else None
    if earlier is None:
        return None
    # A tiny nugget has no gradient, but noise shows as a variance that leaps when rows are added.
    # More rows of an exact response, though, are each explained much better than before.
    leaps = found.starting_variance > 1.5 * earlier.process.variance
    if nugget < -9 and leaps and found.value / rows > earlier.misfit - 0.5:
        return known | {NUGGET: [SMOOTHING]}
    return {NUGGET: [INTERPOLATING]} if nugget > -2 and rows <= ROWS_FOR_SECOND_LOOK else None


def says_nothing(data: Data) -> bool:
    return site_count(data) < FEWEST_SITES or not np.ptp(data.y)


def searched_part(spec: GP, data: Data) -> Data:
    gaps = sum(len(term.inputs) or data.X.shape[1] for term in terms(spec.formula))
    return leading(data, min(MOST_SEARCH_ROWS, int(sqrt(2 * MOST_GAPS / gaps))))


def best_of_race(search: Callable[..., Minimum], starts: list[Array], curvature: Array, steps: int) -> Minimum:
    """Every start gets a few steps, and ever fewer of them go on for more."""
    runners = [search(theta, curvature, most=steps // 7) for theta in starts]
    for count, most in ((3, steps // 3), (1, 2 * steps)):
        leaders = sorted(runners, key=lambda found: found.value)[:count]
        runners = [search(found.theta, found.curvature, most=most) for found in leaders]
    return runners[0]


def estimate(
    spec: GP, data: Data, known: Hyperparameters | None = None, effort: float = 1.0, earlier: Estimate | None = None
) -> Estimate:
    """Fits to the leading sites if there are too many, so `data` should be in random order. Effort 0 keeps `known`."""
    if spec.noise_prior != "slight" or spec.noise_model == "varying" or says_nothing(data):
        return most_likely(spec, data, known, effort, earlier)
    # Exact runs on a plateau reward a small process variance, to which the least nugget is tied, above all else.
    # With slight noise assumed, the other runs decide.
    found = most_likely(spec, slightly_noisy(data), known, effort, earlier)
    form, process = Form(spec, data), found.process
    nugget = [log(np.median(process.nuggets(slightly_noisy(data))))] if data.noise is None else found.theta[-1:]
    theta = np.append(found.theta[:-1], nugget)[: len(form.prior)].clip(form.prior.low, form.prior.high)
    curvature = guessed_curvature(form.prior, len(data))
    return replace(found, process=process_at(form, data, theta, process.variance), curvature=curvature)


def slightly_noisy(data: Data) -> Data:
    return replace(
        data, noise=np.maximum(np.zeros(len(data)) if data.noise is None else data.noise, SLIGHT_NOISE * data.y.std())
    )


def most_likely(
    spec: GP, data: Data, known: Hyperparameters | None, effort: float, earlier: Estimate | None
) -> Estimate:
    form, searched = Form(spec, data), searched_part(spec, data)
    rows, sites, count = len(searched), site_count(searched), len(form.prior)
    if says_nothing(searched):
        return _from_prior(form, data)
    if known is None and sites > ROWS_FOR_COLD_SEARCH * (3 if has_many_peaks(form) else 1):
        earlier = most_likely(spec, leading(searched, sites // 3), None, effort, None)
        return most_likely(spec, data, earlier.known, effort, earlier)
    likelihood = Likelihood(form, searched)
    carried = earlier.curvature if earlier else None
    curvature = guessed_curvature(form.prior, sites) if carried is None or len(carried) != count else 2 * carried
    tolerance = 0.03 * max(sites / 50, 1) ** 1.5 / max(effort, 0.1) ** 2
    steps = int(effort * min(70, 700 / sqrt(sites)))
    search, known = partial(descend, likelihood, form.prior, tolerance=tolerance, most=steps), known or {}
    theta = start(form, {NUGGET: [SMOOTHING]} | known)

    def raced() -> Minimum:
        starts = openings(form, leading(searched, MOST_OPENING_SITES), theta, known.get("structure joint"))
        found = best_of_race(search, starts, guessed_curvature(form.prior, sites), steps)
        if not isinstance(form.kernel, Regimes):
            return found
        # Short length scales can stand in for a boundary that is not quite right, and then hold it there.
        smoother, lengths = found.theta.copy(), slice(form.kernel.parts[1].stop)
        smoother[lengths] = np.maximum(smoother, form.prior.centre)[lengths]
        smoother[form.parts.get(NUGGET, slice(0))] = -7
        return min(found, search(smoother, guessed_curvature(form.prior, sites), most=2 * steps), key=lambda m: m.value)

    if has_many_peaks(form) and next(iter(form.parts)) not in known:
        best = raced()
    elif isinstance(form.kernel, Regimes):
        best = search(theta, curvature)
        # A new run on the wrong side of a sharp boundary has no gradient that would move it.
        if best.value > rows * known.get(MISFIT, [np.inf])[0] + WORSENING:
            softened = theta.copy()
            softened[form.kernel.parts[3]] -= 2
            softened[form.parts.get(NUGGET, slice(0))] = -7
            best = min(
                best,
                search(softened.clip(form.prior.low, form.prior.high), curvature, most=2 * steps),
                raced(),
                key=lambda m: m.value,
            )
    else:
        best = search(theta, curvature)
        if NUGGET in form.parts and (other := other_peak(best, known, earlier, rows)):
            best = min(best, search(start(form, other), guessed_curvature(form.prior, sites)), key=lambda m: m.value)
    # Per row, a restricted likelihood is comparable between trends.
    price = EVIDENCE_PER_REGIME_HYPERPARAMETER if spec.has_regimes else EVIDENCE_PER_HYPERPARAMETER
    evidence = -(best.value + price * count) * rows / likelihood.freedom
    process = process_at(form, data, best.theta, best.variance)
    return Estimate(process, float(evidence), float(count / sites), best.curvature, best.value / rows)


def process_at(form: Form, data: Data, theta: Array, variance: float) -> Process:
    hyperparameters = {name: theta[part].tolist() for name, part in form.parts.items()}
    link, trend = form.output_warp.link(form.split(theta)[2]), Trend.supported(form.spec.trend, data)
    return Process(form.spec, data.categorical, form.frame, hyperparameters, link, trend, variance, form.noise_field)


def _from_prior(form: Form, data: Data) -> Estimate:
    """Where the data say nothing of variation, stay as unsure as the results are large."""
    theta = form.prior.centre.copy()
    link = form.output_warp.link(form.split(theta)[2])
    z = link.latent(data.y)
    variance = 4 * max(float(z.var()), spread(data.y) ** 2 * float(np.exp(-2 * link.log_slope(z).mean())))
    if data.noise is None:
        means = np.bincount(data.sites, z) / np.bincount(data.sites)
        scatter = ((z - means[data.sites]) ** 2).sum() / max(len(z) - len(means), 1)
        theta[-1] = log(max(scatter / variance, 1e-8))
    elif data.noise.any():
        theta[-1] = log(variance)
    return Estimate(process_at(form, data, theta, variance), 0.0, 0.0)

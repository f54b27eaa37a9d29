"""Finding an exact GP's hyperparameters: the most likely ones under weak priors."""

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
from sondage.gp.openings import has_many_peaks
from sondage.gp.output_warps import spread
from sondage.gp.priors import Prior
from sondage.gp.process import Hyperparameters, Process
from sondage.gp.races import Race, lowest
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
# These are for each hyperparameter that the data fix. Directions follow the runs more freely than length scales do.
EXTRA_EVIDENCE_WITH_RIDGES = 1.5
FREEDOM_PER_HYPERPARAMETER, FREEDOM_WITH_DIRECTIONS = 1.45, 2.4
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

    def refined(self, data: Data, effort: float = 1.0, rival: float = -np.inf) -> "Estimate":
        """The estimate from about three times the rows."""
        return estimate(self.process.spec, data, self.known, effort, self, rival)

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


def estimate(
    spec: GP,
    data: Data,
    known: Hyperparameters | None = None,
    effort: float = 1.0,
    earlier: Estimate | None = None,
    rival: float = -np.inf,
) -> Estimate:
    """Fits to the leading sites if there are too many, so `data` should be in random order. Effort 0 keeps `known`.

    `rival` is the log evidence to beat, so that a hopeless search can end early.
    """
    if spec.noise_prior != "slight" or spec.noise_model == "varying" or says_nothing(data):
        return most_likely(spec, data, known, effort, earlier, rival)
    # Exact runs on a plateau reward a small process variance, to which the least nugget is tied, above all else.
    # With slight noise assumed, the other runs decide.
    found = most_likely(spec, slightly_noisy(data), known, effort, earlier)
    form, process = Form(spec, data), found.process
    nugget = [log(np.median(process.nuggets(slightly_noisy(data))))] if data.noise is None else found.theta[-1:]
    theta = np.append(found.theta[:-1], nugget)[: len(form.prior)].clip(form.prior.low, form.prior.high)
    curvature = guessed_curvature(form.prior, len(data))
    return replace(found, process=process_at(form, data, theta, process.variance), curvature=curvature)


def cold_estimate(spec: GP, data: Data) -> Estimate:
    """A warp that is learnt from the start can hold the length scales at a false peak, so it is also learnt last."""
    found = estimate(spec, data)
    if spec.input_warp == "none":
        return found
    unwarped = estimate(replace(spec, input_warp="none"), data)
    other = estimate(spec, data, unwarped.process.hyperparameters, rival=found.log_evidence)
    return max(found, other, key=lambda each: each.log_evidence)


def slightly_noisy(data: Data) -> Data:
    return replace(
        data, noise=np.maximum(np.zeros(len(data)) if data.noise is None else data.noise, SLIGHT_NOISE * data.y.std())
    )


def most_likely(
    spec: GP, data: Data, known: Hyperparameters | None, effort: float, earlier: Estimate | None, rival: float = -np.inf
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
    # The slow valleys of directions and regimes are worth following.
    haste = 1 if spec.has_directions or has_many_peaks(form) else 3
    tolerance = 0.03 * haste * max(sites / 50, 1) ** 1.5 / max(effort, 0.1) ** 2
    steps, known = int(effort * min(70, 700 / sqrt(sites))), known or {}
    # Every member pays about 1 for each hyperparameter.
    search = partial(descend, likelihood, form.prior, tolerance=tolerance, most=steps, rival=-rival - count)
    theta = start(form, {NUGGET: [SMOOTHING]} | known)
    race = Race(search, form, searched, steps, known.get("structure joint"))
    if has_many_peaks(form) and form.kernel_name not in known:
        best = race.run(theta)
    elif isinstance(form.kernel, Regimes):
        best = race.resume(form.kernel, theta, curvature, rows * known.get(MISFIT, [np.inf])[0])
    else:
        best = search(theta, curvature)
        if NUGGET in form.parts and (other := other_peak(best, known, earlier, rows)):
            best = lowest(best, search(start(form, other), guessed_curvature(form.prior, sites), rival=best.value))
    price, freedom = priced(spec, form.prior, best.curvature)
    # Per row, a restricted likelihood is comparable between trends.
    evidence = -(best.value + price) * rows / likelihood.freedom
    process = process_at(form, data, best.theta, best.variance)
    return Estimate(process, float(evidence), float(freedom / sites), best.curvature, best.value / rows)


def priced(spec: GP, prior: Prior, curvature: Array) -> tuple[float, float]:
    """What the hyperparameters cost in log evidence, and the degrees of freedom that they are taken to use."""
    if spec.has_regimes:
        return EVIDENCE_PER_REGIME_HYPERPARAMETER * len(prior), len(prior)
    used = determined(curvature, prior)
    price = EVIDENCE_PER_HYPERPARAMETER * len(prior) + EXTRA_EVIDENCE_WITH_RIDGES * used * bool(spec.ridges)
    return price, used * (FREEDOM_WITH_DIRECTIONS if spec.has_directions else FREEDOM_PER_HYPERPARAMETER)


def determined(curvature: Array, prior: Prior) -> float:
    """How many of the hyperparameters the data fix, and not the prior (MacKay, 1992)."""
    return float((1 - 1 / np.linalg.eigvalsh(curvature * np.outer(prior.spread, prior.spread)).clip(1)).sum())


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

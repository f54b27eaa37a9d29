"""Members that the default pool fits only when the runs show a sign of needing them."""

from collections.abc import Sequence
from dataclasses import replace
from math import log

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from sondage.arrays import Array
from sondage.gp.boundaries import boundaries
from sondage.gp.cliques import grouped_estimate, groups_of, on_cliques
from sondage.gp.fitting import SLIGHT_NOISE, Estimate, estimate, searched_part, slightly_noisy, start
from sondage.gp.likelihood import NUGGET, Form, Likelihood
from sondage.gp.member import Data
from sondage.gp.profiles import squared_exponential
from sondage.gp.regimes import Regimes
from sondage.gp.replicates import Sites
from sondage.gp.spec import GP
from sondage.surrogate.neighbours import ranked

REGIMES = [
    GP("squared_exponential", structure="regimes"),
    *(GP(k, structure="front") for k in ("squared_exponential", "matern52")),
]
GROUPS = GP("squared_exponential", structure="groups")
MOST_REGIME_INPUTS, SITES_PER_REGIME_INPUT, FEWEST_REGIME_SITES = 8, 8, 12
# The log likelihood by which a rough cut in two must beat every member, for regimes to be fitted.
PROMISE = 15.0
# A plateau may hide a feature that no run has met, so members that expect one keep this much weight.
RESERVE = 0.1
TEMPERATURE = 6.0
FEWEST_GROUPED_INPUTS, FEWEST_ROWS_FOR_NOISE, SITES_PER_SCALED_INPUT = 4, 25, 15
NOISY = 1e-5
TWO_SCALES = ["squared_exponential + squared_exponential", "matern12 + matern12"]


def with_regimes(data: Data, found: list[Estimate], stationary: Estimate) -> list[Estimate]:
    inputs, sites = data.X.shape[1], Sites.of(data)
    if inputs > MOST_REGIME_INPUTS or len(sites) < max(FEWEST_REGIME_SITES, SITES_PER_REGIME_INPUT * inputs):
        return found
    # A learnt origin can gain much evidence from a plateau while predicting it badly, so it is no yardstick.
    sober, plain = [each for each in found if each.spec.output_warp != "shifted_log"], stationary.process
    # The quick cut has no ridges, so it is not held to their mark.
    unridged = [each for each in sober if not each.spec.ridges]
    yardstick = max(e.log_evidence + (PROMISE if e.spec.output_warp == "none" else -PROMISE) for e in unridged)
    X, means = plain.frame(data.X[sites.first]), sites.means(data.y, np.ones(len(data)))
    if len(sites) < len(data):
        yardstick = estimate(GP(), Data(X, means, None, data.categorical)).log_evidence + PROMISE
    kernel = Regimes(squared_exponential, inputs, plain.spec.length_bounds)
    if boundaries(kernel, X, means, data.categorical, plain.kernel_theta).log_likelihood < yardstick:
        return found
    known = {name: values for name, values in plain.hyperparameters.items() if name != NUGGET}
    rough = [estimate(spec, data, known) for spec in REGIMES]
    if (data.noise is None or not data.noise.any()) and noise_share(rough[0], data) < SLIGHT_NOISE**2:
        rough.append(estimate(replace(rough[0].spec, noise_prior="slight"), data, known))
    won = ranked(rough)[0].log_evidence > ranked(found)[0].log_evidence
    return [*(sober if won else found), *rough, estimate(GP("matern12"), data, known)]


def regime_shares(rough: Sequence[Estimate], wildness: Array, rival: float, data: Data) -> Array:
    """The weights of members with regimes, where the best other member's log evidence is `rival`.

    Exact runs on a plateau give the sharpest member an evidence that says little of its error at the boundary. So
    among themselves, they are judged as if the runs had at least slight noise.
    """
    scores = []
    for each in rough:
        process, seen = each.process, searched_part(each.spec, data)
        if seen.noise is None:
            slopes = np.exp(process.link.log_slope(process.link.latent(seen.y)))
            seen = replace(seen, noise=np.sqrt(process.variance * process.nuggets(seen)) * slopes)
        form = Form(each.spec, seen := slightly_noisy(seen))
        misfit = Likelihood(form, seen)(start(form, each.known)).value
        scores.append(-misfit)
    # A member that is less sure between the runs than the results' own spread has gone astray.
    trust = 1 / (1 + wildness**4)
    shares = softmax(np.array(scores) / TEMPERATURE + np.log(trust)) * trust
    return np.asarray((1 - RESERVE) * expit((ranked(rough)[0].log_evidence - rival) / 5) * shares)


def on_groups(data: Data, output_warp: str) -> list[Estimate]:
    """Members on the groups of inputs that are found, unless that is one group of them all."""
    inputs = data.X.shape[1]
    if inputs < FEWEST_GROUPED_INPUTS:
        return []
    found = grouped_estimate(replace(GROUPS, output_warp=output_warp), data)
    groups = groups_of(found.spec, inputs)
    if not groups or len(groups[0]) == inputs:
        return []
    rougher = on_cliques(replace(GROUPS, kernel="matern52", output_warp=output_warp), groups)
    return [found, estimate(rougher, data, found.process.hyperparameters)]


def noise_share(found: Estimate, data: Data) -> float:
    """The learnt noise's typical variance, over that of the latent results."""
    process = found.process
    if data.noise is not None:
        return 0.0
    return float(process.variance * np.median(process.nuggets(data)) / (process.link.latent(data.y).var() + 1e-300))


def two_scales(data: Data, found: Sequence[Estimate]) -> list[Estimate]:
    """What looks like noise or roughness may be fine detail, which a second, shorter kernel can learn."""
    best, sites, inputs = ranked(found)[0], Sites.of(data), data.X.shape[1]
    share, rough = noise_share(best, data), best.spec.kernel.startswith("matern32")
    if len(sites) < SITES_PER_SCALED_INPUT * inputs or best.spec.has_regimes or not (rough or share > NOISY):
        return []
    joint = [each.process.kernel_theta for each in found if "structure joint" in each.process.hyperparameters]
    X = best.process.frame(data.X[sites.first])
    spacing = np.median(KDTree(X).query(X, 3)[0][:, 2]) + 1e-6
    long = joint[0].clip(log(4 * spacing)) if joint else np.zeros(inputs)
    odds, scaled = -0.5 * log(np.clip(share, 1e-3, 0.5)), []
    for kernel in TWO_SCALES:
        spec = GP(kernel, output_warp="log" if best.spec.output_warp == "log" else "none")
        theta = [*long, *np.full(inputs, log(spacing)), odds, -odds]
        if not any(each.spec == spec for each in found):
            scaled.append(estimate(spec, data, {Form(spec, data).kernel_name: theta, NUGGET: [-2 * odds - 2]}))
    return scaled


def with_noise_model(parent: Estimate, data: Data, model: str) -> Estimate:
    suffix = " varying noise"
    name = parent.spec.name and parent.spec.name.removesuffix(suffix) + suffix * (model == "varying")
    return estimate(replace(parent.spec, noise_model=model, noise_prior="exact", name=name), data, parent.known)


def other_noise_model(data: Data, best: Estimate) -> list[Estimate]:
    if best.spec.noise_model == "varying":
        # It may lead only by having been searched for longer than its twin.
        return [with_noise_model(best, data, "constant")]
    if len(data) < FEWEST_ROWS_FOR_NOISE or noise_share(best, data) < NOISY:
        return []
    varying = with_noise_model(best, data, "varying")
    return [varying] if varying.log_evidence > best.log_evidence else []

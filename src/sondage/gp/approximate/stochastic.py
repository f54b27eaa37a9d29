"""Stochastic variational inference (Hensman, Fusi and Lawrence, 2013): the variational bound, climbed in minibatches.

Each minibatch takes a natural-gradient step on the law of the inducing values, and an Adam step on the
hyperparameters. The first is a running sum of the rows' precisions, which forgets at the rate of one pass.
"""

from itertools import cycle

import numpy as np

from sondage.arrays import Array, blocks
from sondage.gp.approximate.bounds import evaluated, leading_bound, search_points
from sondage.gp.approximate.inducing import Basis, Inducing, default_points
from sondage.gp.approximate.progress import tracked
from sondage.gp.approximate.search import OUTPUT_WARP, Search
from sondage.gp.member import Data
from sondage.gp.spec import GP

BATCH_ROWS = 512
FEWEST_STEPS, MOST_STEPS = 100, 400
FIRST_RATE, MOMENTUM, MEMORY = 0.08, 0.8, 0.95


def carried(sums: Array, old: Basis, new: Basis) -> Array:
    """The same knowledge of the inducing values, in the features of other hyperparameters."""
    change, m = np.eye(len(sums)), len(new)
    change[:m, :m] = old.whitener @ (new.correlation @ new.whitener.T)
    return np.asfortranarray(change.T @ (sums + np.tril(sums, -1).T) @ change)


def climbed(search: Search, points: Array) -> Array:
    data, prior, theta = search.data, search.prior, search.theta
    steps = int(np.clip(len(data) / BATCH_ROWS, FEWEST_STEPS, MOST_STEPS))
    batches = cycle(blocks(len(data), min(BATCH_ROWS, len(data))))
    size, basis = min(BATCH_ROWS, len(data)), Basis(search.process(theta), points)
    sums, seen = np.zeros((sum(basis.G.shape) + 1,) * 2, order="F"), 0
    first, second = np.zeros((2, len(theta)))
    for step in tracked(f"Learning {search.form.spec.label}", range(1, steps + 1)):
        batch = data.take(np.arange(size) + min(next(batches).start, len(data) - size))
        before, basis = basis, Basis(search.process(theta), points)
        rows, kept = basis.rows(batch), min(seen, len(data) - size)
        fading = kept / max(seen, 1) * float(np.median(before.process.nuggets(batch) / rows.nugget))
        sums, seen = rows.sums(fading * carried(np.tril(sums), before, basis)), kept + size
        gradient = evaluated(search, theta, batch, basis, rows, basis.solved(sums), seen).gradient
        gradient = (gradient + prior.penalty(theta)[1]) / seen
        first += (1 - MOMENTUM) * (gradient - first)
        second += (1 - MEMORY) * (gradient**2 - second)
        direction = first / (1 - MOMENTUM**step) / (np.sqrt(second / (1 - MEMORY**step)) + 1e-12)
        theta = (theta - FIRST_RATE * (1 - step / steps) * direction).clip(prior.low, prior.high)
    return theta


def fitted(spec: GP, data: Data) -> Inducing:
    search = Search(spec, data)
    if not search.is_blind:
        # The running sums hold the results as they were warped when each was seen.
        search.hold(OUTPUT_WARP)
        search.theta = climbed(search, search_points(search))
    bound = leading_bound(search)
    process, evidence, flexibility = search.run(bound, len(bound.data), most=0)
    # The member then makes one pass at the final hyperparameters, which gives the best law exactly.
    return Inducing(process, data, evidence, flexibility, default_points(process, data))

"""What every map starts from: the examples' principal components, and an unrolling of their scores."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.sparse.linalg import svds
from scipy.spatial.distance import cdist

from sondage.arrays import Array
from sondage.space.maps import Components

LARGEST_FULL_SVD = 1000
# A pattern with less than this share of the first one's sd is rounding.
ROUNDING = 1e-7
# Values may go this share of their range beyond the examples, unless this share of them rests on the extreme.
OVERSHOOT, RESTING = 0.5, 0.02
NEIGHBOURS = 10


def lowest(values: Array) -> float:
    """The least that a decoded value may be. It respects a floor that the examples rest on, and their sign."""
    low, span = float(values.min()), float(np.ptp(values))
    if np.mean(values <= low + 1e-4 * span) > RESTING:
        return low
    return max(low - OVERSHOOT * span, low / 10) if low >= 0 else low - OVERSHOOT * span


def principal(values: Array, count: int, log: bool) -> Components:
    """At most `count` patterns. Over the examples, a centred field has a mean square length of 1."""
    centred = np.log(values) if log else values.copy()
    # A logarithm's sign means nothing, so it is hidden from `lowest`.
    middle = centred.mean() if log else 0.0
    ends = middle + np.array([lowest(centred - middle), -lowest(middle - centred)])
    low, high = (np.exp(ends.clip(-700, 700)) if log else ends).tolist()
    mean = centred.mean(axis=0)
    centred -= mean
    scale = float(np.linalg.norm(centred) / np.sqrt(len(centred)))
    centred /= scale
    if min(centred.shape) <= LARGEST_FULL_SVD:
        sizes, patterns = np.linalg.svd(centred, full_matrices=False)[1:]
    else:
        sizes, patterns = (part[::-1] for part in svds(centred, count, rng=np.random.default_rng(0))[1:])
    patterns = patterns[sizes > ROUNDING * sizes[0]][:count]
    # A pattern's sign is arbitrary, and differs between machines unless it is fixed.
    signs = np.sign(patterns.sum(axis=1, keepdims=True) + 1e-3 * patterns[:, :1] + 1e-12)
    return Components(mean, patterns * signs, scale, log, low, high)


def unrolled(scores: Array, size: int) -> Array:
    """Isomap (Tenenbaum et al., 2000): coordinates that keep the distances along the examples, with a mean sd of 1."""
    count, gaps = len(scores), cdist(scores, scores) + 1e-9
    reach = np.sort(gaps, axis=1)[:, min(NEIGHBOURS, count - 1), None]
    # The shortest tree joins groups that have no near neighbours in common.
    links = csr_array(gaps * (gaps <= reach)).maximum(minimum_spanning_tree(csr_array(gaps)))
    squares = shortest_path(links, directed=False) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    variances, axes = eigh(-squares / 2, subset_by_index=[count - size, count - 1])
    codes = (axes * np.sqrt(variances.clip(1e-3 * variances[-1])))[:, ::-1]
    return np.asarray(codes / codes.std())

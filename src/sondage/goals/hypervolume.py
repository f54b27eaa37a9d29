"""The geometry of a front of losses: lower is better in every column."""

from collections.abc import Iterable

import numpy as np

from sondage.arrays import Array, Indices


def undominated(losses: Array) -> Indices:
    """The rows that no other beats or repeats, in order of the first loss."""
    order, kept = np.lexsort(losses.T[::-1]), []
    while len(order):
        kept.append(order[0])
        order = order[(losses[order] < losses[order[0]]).any(axis=1)]
    return np.array(kept, dtype=np.intp)


def leading(losses: Array, count: int) -> Indices:
    """The rows of the front, of the front behind that, and so on until there are `count` or more."""
    rest = np.arange(len(losses))
    while len(rest) > max(len(losses) - count, 0):
        rest = np.delete(rest, undominated(losses[rest]))
    return np.delete(np.arange(len(losses)), rest)


def open_boxes(front: Array, corner: Array) -> tuple[Array, Array]:
    """Lower and upper corners of boxes that tile what lies below `corner` and is not beaten by the front.

    Between two values of the last loss, the cross-section is that of the points below; a box lasts while it stays.
    """
    if front.shape[1] == 1:
        return np.array([[-np.inf]]), np.minimum(front.min(initial=np.inf), corner)[None]
    began: dict[tuple[float, ...], float] = {}
    boxes = []
    for level in [-np.inf, *np.unique(front[front[:, -1] < corner[-1], -1]), corner[-1]]:
        below = front[front[:, -1] <= level, :-1]
        section: Iterable[Array] = (
            np.hstack(open_boxes(below[undominated(below)], corner[:-1])) if level < corner[-1] else []
        )
        now = {box: began.get(box, level) for box in map(tuple, section)}
        boxes += [
            np.column_stack([np.reshape(b, (2, -1)), [since, level]]) for b, since in began.items() if b not in now
        ]
        began = now
    low, high = np.swapaxes(boxes, 0, 1)
    return low, high


def hypervolume(front: Array, corner: Array) -> float:
    """The volume below `corner` that the front beats."""
    best, (low, high) = np.minimum(front.min(axis=0), corner), open_boxes(front, corner)
    return float((corner - best).prod() - (high.clip(best) - low.clip(best)).prod(axis=1).sum())

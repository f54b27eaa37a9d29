"""The one place where matrices are factorised."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from scipy.linalg import blas, lapack
from threadpoolctl import ThreadpoolController

from sondage.arrays import Array, Indices
from sondage.errors import SondageError

JITTERS = (0.0, *np.logspace(-12, -3, 10))
ROWS_WORTH_THREADS = 2000


def cholesky(build: Callable[[], Array]) -> tuple[Array, float]:
    """The lower factor of a correlation matrix, and the jitter that its diagonal needed (usually none).

    The matrix is overwritten, so `build` makes it again after a failure.
    """
    for jitter in JITTERS:
        matrix = build()
        if jitter:
            matrix[np.diag_indices_from(matrix)] += jitter
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if not failed and np.isfinite(factor[-1, -1]):
            return factor, float(jitter)
    raise SondageError("The correlation matrix of the runs could not be factorised.")


def invert_factor(factor: Array) -> Array:
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def times(lower: Array, rows: Array, back: bool = False) -> Array:
    """A lower triangle, or with `back` its transpose, applied to each row in place."""
    return np.asarray(blas.dtrmm(1.0, lower, rows.T, lower=True, trans_a=back, overwrite_b=True).T)


def orthonormalise(columns: Array) -> tuple[Array, Array]:
    """Thin QR. Only the upper triangle of the second array means anything."""
    packed, reflectors, *_ = lapack.dgeqrf(columns)
    return lapack.dorgqr(packed, reflectors)[0], packed[: columns.shape[1]]


def square_root(covariance: Array) -> Array:
    """(m, rank) R with RRᵀ = covariance. Pivoting makes it safe for singular matrices."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    return np.asarray(np.tril(factor[:, :rank])[np.argsort(pivots)])


def independent_rows(covariance: Array, least: float) -> tuple[Indices, Array]:
    """The points that each add more than `least` variance, and L⁻¹ for the factor L of their covariance."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True, tol=least)
    return pivots[:rank] - 1, invert_factor(np.tril(factor[:rank, :rank])) if rank else np.empty((0, 0))


_controller = cache(ThreadpoolController)
_limiting = threading.Lock()


@contextmanager
def suitable_threads(rows: int) -> Iterator[None]:
    """Keep BLAS to one thread on small matrices, where more only contend with each other and the simulator."""
    # The limit is global to the process: only the outermost caller sets and restores it.
    if rows >= ROWS_WORTH_THREADS or not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limiting.release()


def spare_cores() -> int:
    """As many as BLAS may use, which the user can limit, and which is one while a study has runs under way."""
    return min((library["num_threads"] for library in _controller().select(user_api="blas").info()), default=1)

"""What each kind of member needs of memory, and the refusal of a request that needs too much."""

from sondage.errors import InputError
from sondage.gp.member import Data
from sondage.gp.replicates import site_count
from sondage.gp.spec import GP
from sondage.limits import MAX_EXACT_SITES, MAX_GRID_NODES, MAX_INDUCING_POINTS, MAX_NEIGHBOURS

# Copies of an m × m matrix that a search for hyperparameters holds at once.
INDUCING_MATRICES = 10


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size < 1e12 else f"{size / 1e12:,.1f} TB"


def factor_bytes(nodes: float, inputs: int) -> float:
    """Of a grid's sparse factors, at 24 bytes an entry, extended from the fill of smaller grids."""
    return float({1: 1200 * nodes, 2: 1500 * nodes**1.2, 3: 5400 * nodes**1.35}[inputs])


def refuse_oversize(spec: GP, data: Data) -> None:
    if spec.approximation == "exact":
        if spec.points is not None:
            raise InputError(f"points={spec.points} is the size of an approximation. Name one, or leave points out.")
        refuse_exact(data)
    elif spec.points is not None:
        refuse_points(spec.approximation, spec.points, data)


def refuse_exact(data: Data) -> None:
    if len(data) > MAX_EXACT_SITES and (sites := site_count(data)) > MAX_EXACT_SITES:
        raise InputError(
            f"An exact member on {sites:,} distinct inputs needs {in_words(8 * sites**2)}; the limit is "
            f"{MAX_EXACT_SITES:,} ({in_words(8 * MAX_EXACT_SITES**2)}). Fit all the rows with the default pool, or "
            "give each member an approximation, such as sd.GP(approximation='vecchia')."
        )


def refuse_points(approximation: str, points: int, data: Data) -> None:
    inputs = data.X.shape[1]
    if approximation == "gmrf":
        if inputs not in MAX_GRID_NODES:
            return
        what, most, size = "grid nodes", MAX_GRID_NODES[inputs], factor_bytes(min(points, 10**30), inputs)
    else:
        points = min(points, site_count(data))
        what, most, size = "inducing points", MAX_INDUCING_POINTS, 8 * INDUCING_MATRICES * points**2
        if approximation == "vecchia":
            what, most, size = "neighbours", MAX_NEIGHBOURS, 16 * points**2
    if points > most:
        raise InputError(f"{points:,} {what} need {in_words(size)}. Give points={most:_} or fewer, or leave it out.")

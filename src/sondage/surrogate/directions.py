"""Members that learn directions across the inputs: ridges, and failing those a rotation.

Log evidence per run is about the log of a ratio of errors, so the margins here are per run.
"""

from dataclasses import replace

from sondage.gp.fitting import Estimate
from sondage.gp.member import Data
from sondage.gp.replicates import site_count
from sondage.gp.ridge_search import with_more_ridges
from sondage.surrogate.neighbours import best_of_each, child_of, choices, ranked, search

MOST_RIDGES, MOST_ROTATED_INPUTS = 4, 12
# Its likelihood has fewer false peaks than the squared exponential's, so ridges are grown on it.
GROWING_KERNEL = "rational_quadratic"
RIDGE_FITS, ROTATED_FITS, RIDGES_OF_A_ROTATION = 4, 2, 3
# One ridge may lose where two would win.
FIRST_RIDGE_SLACK = 25.0
SLACK = 0.05  # by which a further ridge may lose
CLOSE = 0.15  # to the best member, for a warp to be tried with ridges
WITHIN_REACH = 0.3  # of its parent, for a ridge's search to go on
CLEAR_LEAD = 0.5  # of ridges, which spares the rotation


def most_ridges(data: Data) -> int:
    numeric = int((~data.categorical).sum())
    return min(numeric, MOST_RIDGES, site_count(data) // (numeric + 1) - 2) if numeric > 1 else 0


def ridged(parent: Estimate, data: Data, count: int, effort: float) -> Estimate:
    warp = "none" if parent.spec.input_warp == "rotate" else parent.spec.input_warp
    kernel = parent.spec.kernel if parent.spec.ridges else GROWING_KERNEL
    spec = replace(parent.spec, structure="joint", input_warp=warp, ridges=count, kernel=kernel)
    return with_more_ridges(parent, data, spec, parent.log_evidence - WITHIN_REACH * site_count(data), effort)


def grown(parent: Estimate, data: Data, first: int, effort: float) -> list[Estimate]:
    """Members with ever more ridges, until one more does harm."""
    found, most = list[Estimate](), most_ridges(data)
    for count in range(max(min(first, most), 1), most + 1):
        found.append(child := ridged(parent, data, count, effort))
        if child.log_evidence < parent.log_evidence - (FIRST_RIDGE_SLACK if count == 1 else SLACK * site_count(data)):
            break
        parent = child
    return found


def with_directions(data: Data, found: list[Estimate], effort: float) -> list[Estimate]:
    best, options, sites, numeric = ranked(found)[0], choices(data), site_count(data), (~data.categorical).sum()
    learnt = grown(best, data, 1, effort)
    is_settled = any(each.log_evidence > best.log_evidence + CLEAR_LEAD * sites for each in learnt)
    if 2 <= numeric <= MOST_ROTATED_INPUTS and numeric**2 < sites and not is_settled:
        # Only the joint structure is the same whichever way the axes lie.
        rotated = [child_of(best, replace(best.spec, structure="joint", input_warp="rotate"), data, best.log_evidence)]
        if rotated[0].log_evidence > best.log_evidence:
            rotated = search(data, rotated, ROTATED_FITS, {key: options[key] for key in ("output_warp", "kernel")})
            learnt += grown(ranked(rotated)[0], data, RIDGES_OF_A_ROTATION, effort)
        found = found + rotated
    if learnt and ranked(learnt)[0].log_evidence > ranked(found)[0].log_evidence - SLACK * sites:
        # Ridges are dear to fit, so they try only the warps that came close without them.
        close = [each.spec for each in found if each.log_evidence > best.log_evidence - CLOSE * sites]
        warps = {
            key: [value for value in options[key] if any(getattr(spec, key) == value for spec in close)]
            for key in ("output_warp", "input_warp")
        }
        learnt = search(data, best_of_each(learnt), RIDGE_FITS, warps | {"kernel": options["kernel"][:3]}, effort / 2)
    return best_of_each(found + learnt)


def one_ridge_more(data: Data, best: Estimate) -> list[Estimate]:
    """More runs can bear more ridges."""
    return [ridged(best, data, best.spec.ridges + 1, 0.5)] if 0 < best.spec.ridges < most_ridges(data) else []

"""Choosing a kernel and warps for large data, by their evidence on patches of neighbouring rows.

What suits a few hundred rows taken at random need not suit the whole, which shows finer detail. So the choice of the
default search is only one candidate here. The others each change one thing about the best so far.
"""

from dataclasses import replace

import numpy as np

from sondage.gp.approximate import patches
from sondage.gp.approximate.progress import report
from sondage.gp.approximate.search import Search
from sondage.gp.approximate.vecchia import Vecchia
from sondage.gp.fitting import Estimate, estimate
from sondage.gp.likelihood import NUGGET
from sondage.gp.linalg import suitable_threads
from sondage.gp.member import Data
from sondage.gp.output_warps import keeps_one_sign
from sondage.gp.process import Hyperparameters
from sondage.gp.spec import GP
from sondage.surrogate import selection
from sondage.surrogate.neighbours import choices, ranked

ROWS_FOR_DEFAULT_SEARCH = 450
TWO_SCALES = "squared_exponential + matern52"
MOST_INPUTS_TO_VARY = 20
# A change must raise the log evidence by this much, since every one makes the member dearer to use.
CLEAR_GAIN = 3.0


def approximated(spec: GP, approximation: str) -> GP:
    """A member that has a name, as those on groups of inputs do, says its approximation there too."""
    name = spec.name and f"{spec.name.removesuffix(' ' + spec.approximation)} {approximation}"
    return replace(spec, approximation=approximation, name=name)


class Candidates:
    def __init__(self, data: Data) -> None:
        first = patches.explored(GP(approximation="vecchia"), data)
        self.data, self.rows = data, patches.chosen_rows(first.process(first.theta), data)
        self.best = patches.finished(first, self.rows)
        self.tried = {self.best.spec: self.best}

    def offer(self, search: Search) -> bool:
        found = self.tried[search.form.spec] = patches.finished(search, self.rows)
        if is_better := found.log_evidence > self.best.log_evidence + CLEAR_GAIN:
            self.best = found
        return is_better

    def inheritance(self) -> Hyperparameters:
        known = dict(self.best.process.hyperparameters)
        if NUGGET in known:
            # What one member put down to noise another may explain, and a tiny nugget has no gradient.
            known[NUGGET] = [max(known[NUGGET][0] - 1, -20)]
        return known

    def change(self, **options: str) -> bool:
        spec = replace(self.best.spec, **options)  # type: ignore[arg-type]
        return spec not in self.tried and self.offer(Search(spec, self.data, self.inheritance()))

    def offer_two_scales(self, plain: Vecchia) -> None:
        search = Search(replace(plain.spec, kernel=TWO_SCALES), self.data, self.inheritance())
        lengths = plain.process.kernel_theta
        search.theta[: 2 * len(lengths)] = np.append(lengths, lengths - 1.5)
        self.offer(search)


@suitable_threads(ROWS_FOR_DEFAULT_SEARCH)
def default_choice(data: Data) -> Estimate:
    """What the default search prefers on the leading rows, among the members that can be approximated."""
    report("Choosing a kernel", 0)
    head = data.take(slice(ROWS_FOR_DEFAULT_SEARCH))
    for found in ranked(selection.default_pool(head, None)[0]):
        if not found.spec.exact_only and (found.spec.output_warp != "log" or keeps_one_sign(data.y)):
            return found
    return estimate(GP(), head)


def finalists(data: Data, default: Estimate) -> list[Vecchia]:
    """The best member; and if it warps the output, the best that does not, which may yet have the smaller errors."""
    candidates, options, inputs = Candidates(data), choices(data), data.X.shape[1]
    plain = candidates.best
    for structure in ["product", "anova", "additive"] if 1 < inputs <= MOST_INPUTS_TO_VARY else []:
        known = candidates.inheritance() | {"structure product": plain.process.kernel_theta.tolist()}
        candidates.offer(Search(replace(plain.spec, structure=structure), data, known))
    if not candidates.change(kernel="squared_exponential") and candidates.change(kernel="matern32"):
        candidates.change(kernel="matern12")
    candidates.offer_two_scales(plain)
    if inputs <= MOST_INPUTS_TO_VARY and "power" in options["input_warp"]:
        candidates.change(input_warp="stretch")
    candidates.change(output_warp="log" if "log" in options["output_warp"] else "shifted_log")
    if (spec := approximated(default.spec, "vecchia")) not in candidates.tried:
        candidates.offer(Search(spec, data, default.process.hyperparameters))
    best = candidates.best
    if best.spec.output_warp == "none":
        return [best]
    unwarped = [member for member in candidates.tried.values() if member.spec.output_warp == "none"]
    return [best, max(unwarped, key=lambda member: member.log_evidence)]

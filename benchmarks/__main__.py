"""Prints each part's figures as Markdown. docs/benchmarks.md gives the method and the set-up."""

import argparse
import os
import warnings
from importlib import import_module
from pathlib import Path

# Every library gets one thread. This must come before NumPy is imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")

PARTS = {
    "suite": "accuracy.suite",
    "others": "accuracy.others",
    "fresh": "fresh.tuning",
    "held-out": "fresh.held_out",
    "tables": "accuracy.tables",
    "rates": "rates.main",
    "speed": "speed.main",
    "reliability": "reliability.main",
    "level-sets": "level_sets.main",
    "hardest-set": "level_sets.hardest",
    "talk": "level_sets.talk_table",
    "regret": "optimisation.regret",
    "top-designs": "optimisation.top_designs",
    "fronts": "optimisation.fronts",
    "uncertainty": "optimisation.uncertainty",
    "campaigns": "campaigns.main",
    "fidelities": "fidelities.accuracy",
    "fidelity-speed": "fidelities.speed",
    "fidelity-studies": "fidelities.studies",
    "matter-power": "fidelities.matter_power",
    "rough": "rough.accuracy",
    "rough-study": "rough.study",
    "rough-speed": "rough.speed",
    "splits": "rough.splits",
    "power-plant": "large.power_plant",
    "large": "large.against_peers",
    "growth": "large.growth",
    "many-inputs": "many_inputs.main",
    "calibration": "inverse.calibration",
    "field": "inverse.field",
    "usability": "usability.main",
    "waiting": "waiting.main",
}
NEED_DATA = {"tables", "top-designs", "matter-power", "splits", "power-plant"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"all by default: {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, help="the folder of real tables; without it their parts are skipped")
    parser.add_argument("--seeds", type=int, help="how many, in place of each part's own number")
    parser.add_argument("--jobs", type=int, default=1, help="processes for the parts that are not timed")
    parser.add_argument("--cache", type=Path, help="a folder that keeps finished trials, so that a run can resume")
    parser.add_argument("--only", default="", help="only the methods whose name holds this, such as sondage")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    for part in options.parts or PARTS:
        if part in NEED_DATA and not options.data:
            print(f"\nSkipped {part}: it needs --data.")
            continue
        module, function = PARTS[part].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)(options)

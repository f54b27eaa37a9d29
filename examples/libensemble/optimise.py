"""sondage chooses the runs and libEnsemble makes them: the can of least metal that holds 330 ml.

pip install libensemble gest-api && python optimise.py && sondage report can
"""

import math

from gest_api.vocs import VOCS
from libensemble import Ensemble
from libensemble.alloc_funcs.start_only_persistent import only_persistent_gens
from libensemble.specs import AllocSpecs, ExitCriteria, GenSpecs, LibeSpecs, SimSpecs

from sondage.gest import Generator


def simulate(point):
    radius, height = point["radius"], point["height"]
    return {"area": 2 * math.pi * radius * (radius + height), "volume": math.pi * radius**2 * height}


if __name__ == "__main__":
    vocs = VOCS(
        variables={"radius": [2, 6], "height": [4, 16]},
        objectives={"area": "MINIMIZE"},
        constraints={"volume": ["GREATER_THAN", 330]},
    )
    generator = Generator(vocs, path="can")
    Ensemble(
        sim_specs=SimSpecs(simulator=simulate, vocs=vocs),
        gen_specs=GenSpecs(generator=generator, vocs=vocs, initial_batch_size=4, batch_size=2),
        alloc_specs=AllocSpecs(alloc_f=only_persistent_gens),
        exit_criteria=ExitCriteria(sim_max=12),
        # One worker chooses the runs. Without final_gen_send, the last results would never reach the study.
        libE_specs=LibeSpecs(comms="local", nworkers=3, final_gen_send=True),
    ).run()
    print(generator.study.result())

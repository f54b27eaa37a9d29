import sondage as sd

SQUARE = {"a": (0, 1), "b": (0, 1)}
# Most tests are about a goal, and most of a step's time goes into searching the default pool.
QUICK = [sd.GP("squared_exponential")]


def finished(inputs, goal, simulate, budget, pool=QUICK, **options):
    """`pool=None` is the default one."""
    study = sd.Study(inputs, goal, pool=pool, **options)
    study.run(simulate, budget=budget, progress=False)
    return study


def in_batches(study, simulate, budget, size):
    while batch := study.ask(size, budget=budget):
        for run in batch:
            study.tell(run.id, simulate(**run.inputs))

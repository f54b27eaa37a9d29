import sondage as sd


def finished(inputs, goal, simulate, budget, **options):
    study = sd.Study(inputs, goal, **options)
    study.run(simulate, budget=budget, progress=False)
    return study

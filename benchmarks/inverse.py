"""Calibration against optimisation of the misfit, the recovery of a field, and curved latent maps against PCA."""

import numpy as np
import pandas as pd

import sondage as sd
from benchmarks import fields, optimisers
from benchmarks.trials import by_method, measure, show

SPILL = {"mass": (7, 13), "diffusion": (0.02, 0.12), "place": (0.01, 3), "time": (30.01, 30.295)}
PLACES, TIMES = (axis.ravel() for axis in np.meshgrid([0.5, 1, 1.5, 2, 2.5], [35, 60]))
SPILL_RUNS, FIELD_RUNS, COORDINATES, EXAMPLES = 40, 100, 15, 500


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def spill(mass, diffusion, place, time):
    """Bliznyuk et al. (2008): the scaled concentration in a channel after two spills, at five places and two times."""

    def plume(distance, age):
        return mass / np.sqrt(diffusion * age) * np.exp(-(distance**2) / (4 * diffusion * age))

    return plume(PLACES, TIMES) + plume(PLACES - place, TIMES - time)


def named(values):
    return {f"y{i}": value for i, value in enumerate(values)}


def calibrated(inputs, simulator, measured, runs, seed, batch=1):
    """The true misfits of the best run and of the answer, and the answer."""
    study = sd.Study(inputs, sd.Calibrate(named(measured)), seed=seed)
    while asked := study.ask(batch, budget=runs):
        for run in asked:
            study.tell(run.id, named(simulator(**run.inputs)))
    answer, gaps = study.result().inputs, study.runs[list(named(measured))].to_numpy() - measured
    return {"best run": min(map(rms, gaps)), "answer": rms(simulator(**answer) - measured)}, answer


def on_spill(name, method, seed):
    low, high = np.transpose(list(SPILL.values()))
    measured = spill(*np.random.default_rng([seed, 1]).uniform(low, high))
    if method == "sondage Calibrate":
        return calibrated(SPILL, spill, measured, SPILL_RUNS, seed)[0]

    def misfit(*x):
        return rms(spill(*x) - measured)

    if method == "sondage Minimize":
        study = sd.Study(SPILL, sd.Minimize("misfit"), seed=seed)
        study.run(lambda **point: misfit(*point.values()), budget=SPILL_RUNS, progress=False)
        return {"best run": study.runs.misfit.min(), "answer": misfit(*study.result().inputs.values())}
    peer = optimisers.optuna_runs if method == "Optuna" else optimisers.botorch_runs
    best = float(peer(lambda u: misfit(*(low + u * (high - low))), len(SPILL), SPILL_RUNS, seed).min())
    return {"best run": best, "answer": best}


def medians(frame, figures):
    return pd.DataFrame({figure: by_method(frame, figure).iloc[0] for figure in figures})


def calibration(options):
    methods = ["sondage Calibrate", "sondage Minimize", "Optuna", "BoTorch"]
    frame = measure("calibration", on_spill, ["spill"], methods, options, seeds=5)
    table = medians(frame, ["best run", "answer"]).assign(**{"worst answer": frame.groupby("method").answer.max()})
    show(f"Pollutant spill: root mean square misfit after {SPILL_RUNS} runs (median over seeds)", table)


def evolution(gap, centre, spread, rng):
    """The (1+1) evolution strategy with the one-fifth rule, which is made for few runs and many unknowns."""
    best, size = rms(gap(centre)), 1.0
    for _ in range(FIELD_RUNS - 1):
        trial = centre + size * spread * rng.standard_normal(len(centre))
        is_better = (misfit := rms(gap(trial))) < best
        centre, best = (trial, misfit) if is_better else (centre, best)
        size *= np.exp(0.2 if is_better else -0.05)


def kalman(gap, ensemble):
    """Ensemble Kalman inversion (Iglesias et al., 2013), which models the outputs too. Its last run is at its mean."""
    rounds = (FIELD_RUNS - 1) // len(ensemble)
    for _ in range(rounds):
        gaps = np.array([gap(member) for member in ensemble])
        spread, swing = ensemble - ensemble.mean(axis=0), gaps - gaps.mean(axis=0)
        covariance = swing.T @ swing
        # Damping by a share of the ensemble's own scatter keeps the steps long as it contracts.
        damped = covariance + 0.1 * covariance.trace() / len(covariance) * np.eye(len(covariance))
        ensemble = ensemble - gaps @ np.linalg.solve(damped, swing.T @ spread)
    gap(ensemble.mean(axis=0))


def secant(gap, centre, spread, rng, count=20):
    """Gauss–Newton along random directions, with Broyden's updates and a trust region. It models the outputs too."""
    here, left, reach = gap(centre), FIELD_RUNS - 1, 0.0
    while left:
        if reach < 0.02 and left > count:
            directions, left, reach = spread * rng.standard_normal((count, len(centre))), left - count, 1.0
            J = np.transpose([(gap(centre + 0.01 * direction) - here) / 0.01 for direction in directions])
        step = -np.linalg.lstsq(J, here)[0]
        step *= min(1, reach / (np.linalg.norm(step) + 1e-300))
        there, left = gap(centre + step @ directions), left - 1
        J += np.outer(there - here - J @ step, step) / (step @ step + 1e-300)
        is_better = rms(there) < rms(here)
        centre, here = (centre + step @ directions, there) if is_better else (centre, here)
        reach *= 1.3 if is_better else 0.5


def on_plate(name, method, seed):
    """Searches in the full space work on logarithms, and know each cell's mean and sd over the examples."""
    from examples.conductivity import plate

    rng = np.random.default_rng([seed, 2])
    examples, truth = plate.materials(EXAMPLES, rng), plate.materials(1, rng)[0]

    def sensors(conductivity):
        return np.array([*plate.temperatures(conductivity).values()])

    measured, logs, runs = sensors(truth), np.log(examples).reshape(EXAMPLES, -1), []
    if method == "sondage Calibrate":
        figures, answer = calibrated(
            {"conductivity": sd.latent_map(examples, COORDINATES)}, sensors, measured, FIELD_RUNS, seed, batch=4
        )
        return figures | {"field error": rms(np.log(answer["conductivity"] / truth))}

    def gap(x):
        runs.append((x, sensors(np.exp(x).reshape(truth.shape)) - measured))
        return runs[-1][1]

    centre, spread = logs.mean(axis=0), logs.std(axis=0)
    searches = {
        "the mean field": lambda: gap(centre),
        "full space: evolution strategy": lambda: evolution(gap, centre, spread, rng),
        "full space: ensemble Kalman": lambda: kalman(gap, centre + spread * rng.standard_normal((19, len(centre)))),
        "full space: Gauss-Newton": lambda: secant(gap, centre, spread, rng),
        "ensemble Kalman from the examples": lambda: kalman(gap, logs[:19]),
    }
    searches[method]()
    assert len(runs) <= FIELD_RUNS
    x, left = min(runs, key=lambda run: rms(run[1]))
    return {"best run": rms(left), "answer": rms(left), "field error": rms(x - np.log(truth).ravel())}


def on_family(name, method, seed):
    """The error of new fields, in the values themselves, as a share of their sd."""
    rng = np.random.default_rng([seed, 3])
    examples, new = fields.curved(name, 400, rng), fields.curved(name, 200, rng)
    latent = sd.latent_map(examples, fields.CURVED[name][1], method.split()[1], seed=seed)
    return {"error": rms(latent.decode(latent.encode(new)) - new) / rms(new - examples.mean(axis=0))}


def field(options):
    searches = ["evolution strategy", "ensemble Kalman", "Gauss-Newton"]
    methods = ["sondage Calibrate", "the mean field", *(f"full space: {name}" for name in searches)]
    frame = measure("field", on_plate, ["plate"], [*methods, "ensemble Kalman from the examples"], options, seeds=3)
    table = medians(frame, ["best run", "answer", "field error"])
    show(f"A conductivity of 256 values from 9 sensors: misfit after {FIELD_RUNS} runs (median over seeds)", table)
    maps = ["sondage pca", "sondage gplvm", "sondage vae"]
    if any(options.only in method for method in maps):
        frame = measure("families", on_family, fields.CURVED, maps, options, seeds=3)
        show("Curved families: the error of new fields, as a share of their sd", by_method(frame, "error"))

"""The peers' side of `waiting`: each feature as their manuals set it up, on one GP. A case returns what to time."""

import pickle
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import fidelities, optimisers, peers
from benchmarks import waiting_problem as problem

# Imported before anything is timed.
MODULES = """botorch.fit botorch.optim botorch.cross_validation egobox emukit.core.optimization
emukit.experimental_design.acquisitions emukit.multi_fidelity.models emukit.sensitivity.monte_carlo GPy
openturns.experimental optuna pylibkriging sklearn.gaussian_process smt.applications torch._dynamo"""
SOBOL_POINTS, OUTCOMES = 8192, 64


def runs(size, outputs=1):
    """Standardised, with the function that does the same to a level."""
    X = size.design()
    Y = np.transpose([problem.response(X, k) for k in range(outputs)])
    centre, spread = Y.mean(axis=0), Y.std(axis=0)
    return X, (Y - centre) / spread, lambda level, k=0: float((level - centre[k]) / spread[k])


def fit(library, size):
    return partial(peers.fit, library, size.design(), problem.response(size.design()))


def predict(library, size):
    return partial(fit(library, size)(), size.design(problem.POINTS, 1))


def kriging(size):
    import pylibkriging as lk

    X, Y, _ = runs(size)
    return lk.Kriging(Y, X, "matern5_2")


def libkriging_sample(size):
    return partial(kriging(size).simulate, problem.DRAWS, 0, size.design(problem.DRAWN_POINTS, 1), False)


def libkriging_validate(size):
    model = kriging(size)
    return partial(model.leaveOneOutVec, model.theta())


def libkriging_save(size):
    import pylibkriging as lk

    model = kriging(size)

    def task():
        with TemporaryDirectory() as folder:
            model.save(f"{folder}/model.json")
            lk.load(f"{folder}/model.json").predict(size.design(1), True, False, False)

    return task


def botorch_sample(size):
    import torch

    model, points = peers.botorch_model(*runs(size)[:2]), torch.tensor(size.design(problem.DRAWN_POINTS, 1))
    return torch.no_grad()(lambda: model.posterior(points).sample(torch.Size([problem.DRAWS])))


def botorch_validate(size):
    from botorch.cross_validation import efficient_loo_cv

    return partial(efficient_loo_cv, peers.botorch_model(*runs(size)[:2]))


def gpy_pickle(size):
    model = peers.gpy_model(size.design(), problem.response(size.design()))
    return lambda: pickle.loads(pickle.dumps(model)).predict(size.design(1))


def openturns_fitter(size):
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    kernel, basis = ot.MaternModel([1.0] * size.inputs, 2.5), ot.ConstantBasisFactory(size.inputs).build()
    return ot.GaussianProcessFitter(*runs(size)[:2], kernel, basis)


def openturns_sensitivity(size):
    """Its intervals allow for sampling alone, and not for the model's error."""
    import openturns as ot

    (fitter := openturns_fitter(size)).run()
    (regression := ot.GaussianProcessRegression(fitter.getResult())).run()
    mean, law = regression.getResult().getMetaModel(), ot.JointDistribution([ot.Uniform(0, 1)] * size.inputs)

    def task():
        X = ot.SobolIndicesExperiment(law, SOBOL_POINTS).generate()
        found = ot.SaltelliSensitivityAlgorithm(X, mean(X), SOBOL_POINTS)
        found.setUseAsymptoticDistribution(True)
        return found.getFirstOrderIndicesInterval(), found.getTotalOrderIndicesInterval()

    return task


def emukit_sensitivity(size):
    """It gives no intervals."""
    from emukit.core import ContinuousParameter, ParameterSpace
    from emukit.model_wrappers import GPyModelWrapper
    from emukit.sensitivity.monte_carlo import MonteCarloSensitivity

    model = GPyModelWrapper(peers.gpy_model(size.design(), problem.response(size.design())))
    analysis = MonteCarloSensitivity(model, ParameterSpace([ContinuousParameter(x, 0, 1) for x in size.names]))
    return partial(analysis.compute_effects, num_monte_carlo_points=SOBOL_POINTS)


def fit_levels(library, size):
    table = size.two_levels()
    X, levels = table[size.names].to_numpy(), (table.fidelity == "fine").to_numpy(int)
    return partial(fidelities.fitted, library, X, table.y0.to_numpy(), levels, 0)


def openturns_failure(size):
    """One round of its active learning, with the U criterion on as many points as sondage's search has."""
    import openturns as ot
    from openturns import experimental

    level = runs(size)[2]
    limit = level(size.level(0.99))
    simulate = ot.PythonFunction(size.inputs, 1, lambda x: [level(problem.response(np.array([x]))[0])])
    inputs = ot.RandomVector(ot.Normal([problem.CENTRE] * size.inputs, [problem.SD] * size.inputs))
    event = ot.ThresholdEvent(ot.CompositeRandomVector(simulate, inputs), ot.Greater(), limit)

    def task():
        sampling = ot.ProbabilitySimulationAlgorithm(event, ot.MonteCarloExperiment())
        sampling.setMaximumOuterSampling(1)
        sampling.setBlockSize(2048)
        criterion = experimental.ActiveLearningUFunction(limit, 2.0)
        learning = experimental.ActiveLearningReliabilityAlgorithm(openturns_fitter(size), sampling, criterion)
        learning.setMaximumIterations(1)
        learning.run()

    return task


def optuna_step(objectives, constrained, size):
    """In a running study, which starts each fit from the last."""
    import optuna

    ranges = dict.fromkeys(size.names, optuna.distributions.FloatDistribution(0, 1))

    def results(x):
        return [float(problem.response(np.array([x]), k)[0]) for k in range(2)]

    def excess(trial):
        return [results([trial.params[name] for name in ranges])[1] - size.level(0.3, 1)]

    study = optimisers.optuna_study(objectives, 0, constraints_func=excess if constrained else None)

    def step():
        trial = study.ask(ranges)
        study.tell(trial, results([trial.params[name] for name in ranges])[:objectives])

    for x in size.design().tolist():
        study.enqueue_trial(dict(zip(ranges, x, strict=True)))
        step()
    step()
    return step


def botorch_best(criterion, inputs, count=1):
    import torch
    from botorch.optim import optimize_acqf

    bounds = torch.tensor([[0.0] * inputs, [1.0] * inputs], dtype=torch.double)
    return optimize_acqf(criterion, bounds, q=count, num_restarts=10, raw_samples=512)


def botorch_batch(size):
    from botorch.acquisition import qLogExpectedImprovement

    X, Y, _ = runs(size)
    return lambda: botorch_best(
        qLogExpectedImprovement(peers.botorch_model(X, -Y), -Y.min()), size.inputs, problem.BATCH
    )


def botorch_risk(size):
    """It chooses the design alone, on as many outcomes as sondage's search has."""
    import torch
    from botorch.acquisition import qLogNoisyExpectedImprovement
    from botorch.acquisition.risk_measures import CVaR
    from botorch.models.transforms.input import AppendFeatures

    (X, Y, _), chosen = runs(size), size.inputs // 2
    outcomes = np.random.default_rng(0).normal(problem.CENTRE, problem.SD, (OUTCOMES, size.inputs - chosen))

    def task():
        model = peers.botorch_model(X, -Y)
        model.input_transform = AppendFeatures(torch.tensor(outcomes)).eval()
        best = torch.tensor(X[Y[:, 0].argsort()[:5], :chosen])
        botorch_best(qLogNoisyExpectedImprovement(model, best, objective=CVaR(0.9, OUTCOMES)), chosen)

    return task


def botorch_calibrate(outputs, size):
    """Expected improvement of a composite function."""
    import torch
    from botorch.acquisition import GenericMCObjective, qLogExpectedImprovement

    X, Y, level = runs(size, outputs)
    measured = torch.tensor([level(y, k) for k, y in enumerate(size.measured(outputs).values())])
    fit = GenericMCObjective(lambda Y, X=None: -((Y - measured) ** 2).sum(-1))
    best = fit(torch.tensor(Y)).max()
    return lambda: botorch_best(qLogExpectedImprovement(peers.botorch_model(X, Y), best, objective=fit), size.inputs)


def on_runs(step, size):
    return partial(step, size.design(), problem.response(size.design()))


FITTING = ["libKriging", "scikit-learn", "BoTorch", "GPy", "OpenTURNS", "SMT"]
CASES = {
    "fit": {library: partial(fit, library) for library in FITTING},
    "predict": {library: partial(predict, library) for library in FITTING[:4]},
    "validate": {"libKriging": libkriging_validate, "BoTorch": botorch_validate},
    "sample": {"libKriging": libkriging_sample, "BoTorch": botorch_sample},
    "sensitivity": {"OpenTURNS": openturns_sensitivity, "Emukit": emukit_sensitivity},
    "save and load": {"libKriging": libkriging_save, "GPy": gpy_pickle},
    "fit two fidelities": {library: partial(fit_levels, library) for library in fidelities.LINEAR_PEERS},
    "step: learn": {"Emukit": partial(on_runs, peers.emukit_step)},
    "step: failure probability": {"OpenTURNS": openturns_failure},
    "step: minimise": {"Optuna": partial(optuna_step, 1, False), "BoTorch": partial(on_runs, optimisers.botorch_step)},
    "step: constrained": {"Optuna": partial(optuna_step, 1, True)},
    "step: two objectives": {"Optuna": partial(optuna_step, 2, False)},
    "step: minimise a risk": {"BoTorch": botorch_risk},
    "step: calibrate": {"BoTorch": partial(botorch_calibrate, 2)},
    "step: calibrate 50 outputs": {"BoTorch": partial(botorch_calibrate, 50)},
    "batch: minimise": {"BoTorch": botorch_batch},
}

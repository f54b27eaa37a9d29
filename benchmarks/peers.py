"""Each library behind one face: `fit(X, y, seed)` returns `predict(X, noise) -> (mean, sd)`.

Peers get inputs on the unit cube and a standardised output, which is how they do best. Those whose
default is to interpolate are told to estimate noise when the data are noisy.
"""

import numpy as np


def smt(X, y, seed, noisy):
    from smt.surrogate_models import KRG

    model = KRG(print_global=False, eval_noise=noisy, seed=seed)
    model.set_training_values(X, y)
    model.train()
    return lambda Z, noise: (model.predict_values(Z), model.predict_variances(Z))


def gpy_model(X, y):
    import GPy

    model = GPy.models.GPRegression(X, y[:, None], GPy.kern.RBF(X.shape[1], ARD=True), normalizer=True)
    model.optimize_restarts(3, verbose=False, robust=True)
    return model


def gpy(X, y, seed, noisy):
    np.random.seed(seed)  # noqa: NPY002 (GPy draws its restarts from the global state)
    model = gpy_model(X, y)
    return lambda Z, noise: model.predict(Z, include_likelihood=noise)


def egobox(X, y, seed, noisy):
    import egobox as egx

    builder = egx.Gpx.builder(regr_spec=egx.RegressionSpec.ALL, corr_spec=egx.CorrelationSpec.ALL, seed=seed)
    model = builder.fit(X, y)
    return lambda Z, noise: (model.predict(Z), model.predict_var(Z))


def scikit_learn(X, y, seed, noisy):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), nu=2.5) + WhiteKernel(1e-2, (1e-10, 1e1))
    model = GaussianProcessRegressor(kernel, n_restarts_optimizer=2, random_state=seed).fit(X, y)

    def predict(Z, noise):
        mean, sd = model.predict(Z, return_std=True)
        return mean, sd**2 - (0 if noise else model.kernel_.k2.noise_level)

    return predict


def libkriging(X, y, seed, noisy):
    import pylibkriging as lk

    model = lk.Kriging(y[:, None], X, "matern5_2", **({"noise": "nugget"} if noisy else {}))

    def predict(Z, noise):
        mean, sd = model.predict(Z, True, False, False)[:2]
        return mean, sd**2

    return predict


def botorch_model(X, y):
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    model = SingleTaskGP(torch.tensor(X), torch.tensor(y.reshape(len(y), -1)))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def botorch(X, y, seed, noisy):
    import torch

    torch.manual_seed(seed)
    model = botorch_model(X, y)

    @torch.no_grad()
    def predict(Z, noise):
        posterior = model.posterior(torch.tensor(Z), observation_noise=noise)
        return posterior.mean.numpy(), posterior.variance.numpy()

    return predict


def openturns(X, y, seed, noisy):
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    kernel = ot.MaternModel([1.0] * X.shape[1], 2.5)
    kernel.activateNuggetFactor(noisy)
    fitter = ot.GaussianProcessFitter(X, y[:, None], kernel, ot.ConstantBasisFactory(X.shape[1]).build())
    fitter.run()
    regression = ot.GaussianProcessRegression(fitter.getResult())
    regression.run()
    result = regression.getResult()
    covariance = ot.GaussianProcessConditionalCovariance(result)
    return lambda Z, noise: (
        np.array(result.getMetaModel()(Z)),
        np.array(covariance.getConditionalMarginalVariance(ot.Sample(Z))),
    )


def emukit_step(X, y):
    """Refit one GP, and choose the run that most lowers its variance over 512 points of the unit cube."""
    import GPy
    from emukit.core import ContinuousParameter, ParameterSpace
    from emukit.core.optimization import GradientAcquisitionOptimizer
    from emukit.experimental_design.acquisitions import IntegratedVarianceReduction
    from emukit.model_wrappers import GPyModelWrapper

    space = ParameterSpace([ContinuousParameter(f"x{i}", 0, 1) for i in range(X.shape[1])])
    standard = (y[:, None] - y.mean()) / y.std()
    model = GPyModelWrapper(GPy.models.GPRegression(X, standard, GPy.kern.RBF(X.shape[1], ARD=True)))
    model.optimize()
    criterion = IntegratedVarianceReduction(model, space, num_monte_carlo_points=512)
    return GradientAcquisitionOptimizer(space).optimize(criterion)[0]


PEERS = {
    "SMT": smt,
    "GPy": gpy,
    "egobox": egobox,
    "scikit-learn": scikit_learn,
    "libKriging": libkriging,
    "BoTorch": botorch,
    "OpenTURNS": openturns,
}


def fit(library, X, y, seed=0, noisy=False):
    if library == "sondage":
        import sondage as sd

        return sd.fit(X, y, seed=seed)

    low, span, centre, spread = X.min(axis=0), np.ptp(X, axis=0), y.mean(), y.std()
    span[span == 0] = 1
    scaled = PEERS[library]((X - low) / span, (y - centre) / spread, seed, noisy)

    def predict(Z, noise=False):
        mean, variance = scaled((Z - low) / span, noise)
        return centre + spread * np.ravel(mean), spread * np.sqrt(np.ravel(variance).clip(0))

    return predict

"""Recovers a plate's conductivity, a field of 256 values, from nine thermometers.

    python examples/conductivity/recover.py [RUNS]

It needs scikit-fem, and draws conductivity.png in the current folder.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from plate import SENSORS, materials, temperatures

import sondage as sd

NOISE = 0.2

rng = np.random.default_rng(0)
examples, truth = materials(500, rng), materials(1, rng)[0]
measured = {name: t + rng.normal(0, NOISE) for name, t in temperatures(truth).items()}

study = sd.Study({"conductivity": sd.latent_map(examples, 15)}, sd.Calibrate(measured, noise=NOISE))
study.run(temperatures, budget=int(sys.argv[1]) if len(sys.argv) > 1 else 56)
result = study.result()
print(result)

found, samples = result.inputs["conductivity"], np.log(np.stack(result.samples["conductivity"]))
for title, field in {"a typical field": np.median(examples, axis=0), "the recovered field": found}.items():
    print(f"Error of {title}: {np.sqrt(np.mean(np.log(field / truth) ** 2)):.1%}")

figure = Figure((11, 3.2), layout="constrained")
shared = {"vmin": truth.min(), "vmax": truth.max()}
panels = {
    "true": (truth, shared),
    "recovered": (found, shared),
    "relative sd of the samples": (samples.std(axis=0), {}),
}
for axes, (title, (field, scale)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
    figure.colorbar(axes.imshow(field.T, origin="lower", extent=(0, 1, 0, 1), **scale))
    axes.plot(*SENSORS.T, "w+")
    axes.set_title(title)
figure.savefig("conductivity.png")

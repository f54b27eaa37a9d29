"""Public tables of real measurements, read from a folder that the user supplies (docs/benchmarks.md lists them)."""

import numpy as np

# Name: (file, number of leading columns that are inputs, position of the output).
TABLES = {
    "yacht": ("yacht_hydrodynamics.data", 6, 6),
    "airfoil": ("airfoil_self_noise.dat", 5, 5),
    "building heating": ("ENB2012_data.csv", 8, 8),
    "building cooling": ("ENB2012_data.csv", 8, 9),
    "power plant": ("Folds5x2_pp.csv", 4, 4),
    "crossed barrel": ("Crossed_barrel_dataset.csv", 4, 4),
    "perovskite": ("Perovskite_dataset.csv", 3, 3),
}


def load(folder, name):
    from sondage.tables import read_table

    file, inputs, output = TABLES[name]
    values = read_table(folder / file).to_numpy(float)
    return values[:, :inputs], values[:, output]


def split(X, y, seed, train=60, test=2000):
    order = np.random.default_rng(seed).permutation(len(y))
    seen, unseen = order[:train], order[train : train + test]
    return X[seen], y[seen], X[unseen], y[unseen]

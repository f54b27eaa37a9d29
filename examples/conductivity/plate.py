"""Steady heat conduction in a square plate, by finite elements (scikit-fem).

The plate is heated evenly and its edges are held at 0. Its conductivity has one value in each of 16 × 16 cells.
"""

import numpy as np
from skfem import Basis, BilinearForm, ElementQuad2, MeshQuad, condense, solve
from skfem.helpers import dot, grad
from skfem.models import unit_load

CELLS = 16
SENSORS = np.array([(x, y) for x in (0.2, 0.5, 0.8) for y in (0.2, 0.5, 0.8)])
HEATING = 1000.0

mesh = MeshQuad.init_tensor(*[np.linspace(0, 1, CELLS + 1)] * 2)
basis = Basis(mesh, ElementQuad2())
cells = tuple((mesh.p[:, mesh.t].mean(axis=1) * CELLS).astype(int))
load, edges, probes = HEATING * unit_load.assemble(basis), basis.get_dofs(), basis.probes(SENSORS.T)


@BilinearForm
def conduction(u, v, w):
    return w.k * dot(grad(u), grad(v))


def temperatures(conductivity):
    """At the sensors, for a (16, 16) array."""
    stiffness = conduction.assemble(basis, k=conductivity[cells][:, None] * np.ones_like(basis.dx))
    return {f"T{i}": t for i, t in enumerate(probes @ solve(*condense(stiffness, load, D=edges)), 1)}


def materials(count, rng, length=0.35, scatter=0.5):
    """Conductivities such as the plate might have: log-normal, and alike over about `length`."""
    places = (np.arange(CELLS) + 0.5) / CELLS
    root = np.linalg.cholesky(np.exp(-0.5 * ((places[:, None] - places) / length) ** 2) + 1e-4 * np.eye(CELLS))
    return np.exp(scatter * root @ rng.standard_normal((count, CELLS, CELLS)) @ root.T)

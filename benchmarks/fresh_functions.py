"""Functions written after the suite, in two halves of like kinds. No default was chosen on the held-out half."""

import numpy as np
from numpy import arctan, cos, exp, log, pi, sin, sqrt, tanh
from scipy.stats import special_ortho_group

from benchmarks.functions import Function, cube, ranges


def rotated(formula, dimension, seed):
    """The same function on axes that are turned at random, so that no input is a natural one."""
    turn = special_ortho_group.rvs(dimension, random_state=seed)
    return Function(lambda *x: formula(*np.tensordot(turn, np.array(x), 1)), cube(dimension, -1, 1))


def step_response(time):
    damping = 0.22
    ringing = sqrt(1 - damping**2)
    return 1 - exp(-damping * time) * sin(ringing * time + np.arccos(damping)) / ringing


def pipe_friction(log_reynolds, log_roughness):
    """Churchill's (1977) friction factor, across laminar and turbulent flow."""
    reynolds = 10**log_reynolds
    turbulent = (2.457 * log(1 / ((7 / reynolds) ** 0.9 + 0.27 * 10**log_roughness))) ** 16
    return 8 * ((8 / reynolds) ** 12 + (turbulent + (37530 / reynolds) ** 16) ** -1.5) ** (1 / 12)


def epidemic_peak(contact, recovery, immune):
    """The largest infected share in the SIR model."""
    threshold, open_share = recovery / contact, 1 - immune
    return np.where(open_share > threshold, open_share - threshold * (1 + log(open_share / threshold)), 0.0)


def weld_shear(size, length, depth, load):
    direct = load / (sqrt(2) * size * length)
    arm = np.hypot(length, size + depth) / 2
    twist = load * (14 + length / 2) * arm / (2 * sqrt(2) * size * length * (length**2 / 12 + (size + depth) ** 2 / 4))
    return sqrt(direct**2 + direct * twist * length / arm + twist**2)


def steel_column(strength, dead, live, wind, breadth, thickness, height, crookedness, modulus):
    """The margin of a column against yield, after Kuschel and Rackwitz (1997)."""
    load, area = dead + live + wind, breadth * thickness
    euler = pi**2 * modulus * area * height**2 / (2 * 7500**2)
    return strength - load * (1 / (2 * area) + crookedness * euler / (area * height * (euler - load)))


def chain_frequency(*x):
    """The second natural frequency of six masses on six springs, fixed at one end."""
    springs, masses = np.stack(x[:6], axis=-1), np.stack(x[6:], axis=-1)
    stretch = np.eye(6) - np.eye(6, k=-1)
    weighted = stretch / sqrt(masses)[..., None, :]
    return sqrt(np.linalg.eigvalsh(np.swapaxes(weighted, -1, -2) @ (springs[..., None] * weighted))[..., 1])


def enzyme_rate(substrate, inhibitor, acidity):
    active = 1 / (1 + 10 ** (6 - acidity) + 10 ** (acidity - 8))
    return active * substrate / (1.5 * (1 + inhibitor) + substrate + substrate**2 / 12)


def coupled_terms(a, b, c, d, e, f):
    return sin(2 * a + 3 * b * c) + 2 * (d - 0.4) * (e - a) + exp(-3 * f * b)


def tyre_force(slip, load, grip):
    """Pacejka's magic formula."""
    stiff = 11 * slip / (grip * (0.7 + 0.3 * load / 4))
    return grip * load * (1.1 - 0.03 * load) * sin(1.6 * arctan(stiff - 0.5 * (stiff - arctan(stiff))))


def projectile(speed, angle, drag, time):
    """The distance from the launch of a body under linear drag."""
    slowed = (1 - exp(-drag * time)) / drag
    return np.hypot(speed * cos(angle) * slowed, (speed * sin(angle) + 9.81 / drag) * slowed - 9.81 * time / drag)


def heat_exchanger(hot_flow, cold_flow, conductance, hot, cold):
    """The duty of a cross-flow exchanger, by effectiveness and transfer units."""
    rates = np.array([2.1 * hot_flow, 4.2 * cold_flow])
    least = rates.min(axis=0)
    ratio, units = least / rates.max(axis=0), conductance / least
    return (1 - exp(units**0.22 / ratio * (exp(-ratio * units**0.78) - 1))) * least * (hot - cold)


def gearbox_weight(face, module, teeth, span1, span2, shaft1, shaft2):
    """Golinski's speed reducer."""
    gears = 0.7854 * face * module**2 * (3.3333 * teeth**2 + 14.9334 * teeth - 43.0934)
    shafts = 7.4777 * (shaft1**3 + shaft2**3) + 0.7854 * (span1 * shaft1**2 + span2 * shaft2**2)
    return gears + shafts - 1.508 * face * (shaft1**2 + shaft2**2)


def ten_bar_truss(*areas):
    """The drop of the free lower corner of a two-bay cantilever truss, loaded at its two lower joints."""
    joints = np.array([(2, 1), (2, 0), (1, 1), (1, 0), (0, 1), (0, 0)])
    bars = np.array([(4, 2), (2, 0), (5, 3), (3, 1), (2, 3), (0, 1), (4, 3), (5, 2), (2, 1), (3, 0)])
    spans = joints[bars[:, 1]] - joints[bars[:, 0]]
    lengths = np.hypot(*spans.T)
    ends = np.eye(6)[bars[:, 1]] - np.eye(6)[bars[:, 0]]
    strain = (ends[:, :4, None] * (spans / lengths[:, None])[:, None, :]).reshape(10, 8)
    stiffness = np.einsum("...b,bi,bj->...ij", np.stack(areas, axis=-1) / lengths, strain, strain)
    return (np.linalg.inv(stiffness) @ [0, 0, 0, 1, 0, 0, 0, 1])[..., 3]


def welch(*x):
    """The screening function of Welch and others (1992)."""
    slopes = [0, 0.05, 0.08, 0, 1, -0.03, 0.03, 0, -0.09, -0.01, -0.07, 0, 0, -0.04, 0.06, 0, -0.01, -0.03, -5, 0]
    curved = 5 * x[11] / (1 + x[0]) + 5 * (x[3] - x[19]) ** 2 + 40 * x[18] ** 3 + 0.25 * x[12] ** 2
    return curved + sum(slope * v for slope, v in zip(slopes, x, strict=True))


def pump_efficiency(flow, speed):
    duty = flow / speed
    return 0.85 * speed**0.1 * duty * exp((1 - duty**3) / 3)


def solar_power(light, temperature, ideality, resistance, load):
    """The power of an ideal diode cell at a share of its open-circuit voltage, less a series loss."""
    thermal = ideality * 8.617e-5 * temperature
    dark = 1e-9 * exp(0.06 * (temperature - 298))
    voltage = load * thermal * log(8 * light / dark)
    current = 8 * light - dark * exp(voltage / thermal)
    return current * (voltage - resistance * current)


TUNING = {
    "step response": Function(step_response, [(0, 14)]),
    "pipe friction": Function(pipe_friction, [(3, 7), (-5, -1.5)]),
    "rotated valley": rotated(lambda u, v: log(1 + 12 * (v - 0.6 * u**2) ** 2) + 0.5 * u, 2, 1),
    "epidemic peak": Function(epidemic_peak, [(0.2, 1), (0.05, 0.25), (0, 0.5)]),
    "noisy enzyme": Function(enzyme_rate, [(0.1, 15), (0, 4), (5, 9)], noise=0.1),
    "weld shear": Function(weld_shear, [(0.15, 1), (2, 10), (3, 10), (4000, 8000)]),
    "rotated bump": rotated(lambda a, b, c, d, e: exp(-2 * a**2 - 0.7 * (b - 0.3) ** 2 - 0.1 * c**2) + 0.1 * d, 5, 2),
    "noisy coupled terms": Function(coupled_terms, cube(6), noise=0.05),
    "steel column": Function(
        steel_column,
        ranges([330, 4e5, 4e5, 4e5, 200, 10, 200, 10, 1.7e5], [470, 6e5, 8e5, 8e5, 400, 30, 500, 50, 2.5e5]),
    ),
    "chain frequency": Function(chain_frequency, cube(6, 1, 4) + cube(6, 0.5, 2)),
}

HELD_OUT = {
    "Lennard-Jones": Function(lambda r: 4 * (r**-12 - r**-6), [(0.95, 2.5)]),
    "rotated ripples": rotated(lambda u, v: sin(5 * u) * exp(-0.5 * v**2) + 0.4 * v, 2, 3),
    "noisy pump": Function(pump_efficiency, [(0.1, 1.4), (0.6, 1.2)], noise=0.05),
    "tyre force": Function(tyre_force, [(0, 0.4), (2, 8), (0.4, 1.1)]),
    "projectile": Function(projectile, [(20, 80), (0.2, 1.3), (0.05, 0.6), (1, 8)]),
    "heat exchanger": Function(heat_exchanger, ranges([0.5, 0.3, 1, 350, 280], [4, 2, 12, 450, 310])),
    "noisy solar cell": Function(solar_power, ranges([0.2, 270, 1, 0, 0.5], [1.1, 340, 1.5, 0.02, 0.97]), noise=0.1),
    "rotated ridges": rotated(lambda a, b, c, *_: tanh(2 * a) + 0.5 * b**2 + 0.3 * a * c, 6, 4),
    "gearbox weight": Function(
        gearbox_weight, ranges([2.6, 0.7, 17, 7.3, 7.3, 2.9, 5], [3.6, 0.8, 28, 8.3, 8.3, 3.9, 5.5])
    ),
    "ten-bar truss": Function(ten_bar_truss, cube(10, 5, 35)),
    "Welch": Function(welch, cube(20, -0.5, 0.5)),
}

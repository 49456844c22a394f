"""Test problems on the unit cube. Nothing in the project was tuned to `HELD_OUT`."""

import numpy as np


def _scaled(x, *ranges):
    return [low + (high - low) * column for column, (low, high) in zip(x.T, ranges, strict=True)]


def piston(x):
    """The cycle time of a piston (Kenett and Zacks 1998)."""
    ranges = (30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 1.1e5), (290, 296), (340, 360)
    mass, area, volume, spring, pressure, ambient, gas = _scaled(x, *ranges)
    force, work = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))


def wing_weight(x):
    """The weight of a light aircraft's wing (Forrester, Sobester and Keane 2008)."""
    ranges = (150, 200), (220, 300), (6, 10), (-10, 10), (16, 45), (0.5, 1), (0.08, 0.18), (2.5, 6), (1700, 2500)
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = _scaled(x, *ranges, (0.025, 0.08))
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * pressure**0.006 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * shape * (load * gross) ** 0.49 + area * paint


def _integrate(rates, state, end, steps):
    """Every state along the way, by the classical Runge-Kutta method."""
    step, states = end / steps, [np.array(np.broadcast_arrays(*state), dtype=float)]
    for _ in range(steps):
        now = states[-1]
        a = np.array(rates(*now))
        b = np.array(rates(*(now + step / 2 * a)))
        c = np.array(rates(*(now + step / 2 * b)))
        states.append(now + step / 6 * (a + 2 * b + 2 * c + np.array(rates(*(now + step * c)))))
    return np.array(states)


def epidemic_peak(x):
    """The largest share that is infectious in an SEIR model, which has a threshold below which nothing happens."""
    contact, onset, recovery, immune, seed = _scaled(x, (0.2, 0.9), (0.15, 0.5), (0.1, 0.3), (0, 0.5), (1e-4, 5e-3))

    def rates(s, e, i):
        return -contact * s * i, contact * s * i - onset * e, onset * e - recovery * i

    return _integrate(rates, (1 - immune, seed, 0), 200, 400)[:, 2].max(axis=0)


def projectile_range(x):
    """How far a ball flies through moving air, to the resolution of the time step."""
    speed, angle, drag, wind, height = _scaled(x, (20, 60), (0.2, 1.3), (0.002, 0.03), (-10, 10), (0, 20))

    def rates(_, __, u, w):
        slowing = drag * np.hypot(u - wind, w)
        return u, w, -slowing * (u - wind), -9.81 - slowing * w

    path = _integrate(rates, (0, height, speed * np.cos(angle), speed * np.sin(angle)), 14, 1400)
    return path[(path[:, 1] < 0).argmax(axis=0), 0, np.arange(len(x))]


def reactor_yield(x):
    """The intermediate of two Arrhenius reactions in series, with self-heating."""
    start, first, second, heat, cooling, charge = _scaled(x, (330, 380), (4, 6), (6, 8), (0, 40), (0.5, 3), (0.5, 1.5))

    def rates(a, b, temperature):
        forward, onward = (np.exp(1e3 * energy * (1 / 355 - 1 / temperature)) for energy in (first, second))
        return -forward * a, forward * a - 0.3 * onward * b, heat * forward * a - cooling * (temperature - start)

    return _integrate(rates, (charge, 0, start), 1.5, 600)[-1, 1]


def prey_left(x):
    """The prey in a predator-prey model after about one cycle."""
    growth, predation, death, capacity = _scaled(x, (0.8, 1.4), (0.6, 1.2), (0.5, 1.0), (4, 12))

    def rates(prey, hunters):
        return prey * (growth * (1 - prey / capacity) - predation * hunters), hunters * (0.6 * prey - death)

    return _integrate(rates, (2 + 0 * growth, 0.5), 8, 200)[-1, 0]


def branin(x):
    a, b = _scaled(x, (-5, 10), (0, 15))
    return (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def circuit_phase(x):
    """The phase of a series RLC circuit (Friedman 1991)."""
    resistance, frequency, inductance, capacitance = _scaled(x, (1, 100), (40 * np.pi, 560 * np.pi), (0, 1), (1, 11))
    return np.arctan((frequency * inductance - 1 / (frequency * capacitance)) / resistance)


def column_margin(x):
    """The margin against yield of a short column under two moments and an axial load."""
    ranges = (4, 7), (12, 20), (300, 700), (1200, 2800), (500, 1500), (4, 6.5)
    width, depth, load, moment, side_moment, strength = _scaled(x, *ranges)
    bending = 4 * (moment / depth + side_moment / width) / (width * depth * strength)
    return 1 - bending - (load / (width * depth * strength)) ** 2


def network_delay(x):
    """The shortest of four routes across a bridge network, which has kinks where the best route changes."""
    a, b, c, d, e = _scaled(x, (0, 1), (0, 2), (0, 3), (0, 1), (0, 2))
    return np.min([a + d, a + c + e, b + c + d, b + e], axis=0)


def fin_loss(x):
    """The heat lost by a pin fin, with two inputs that hardly matter and two that do not."""
    ranges = (10, 200), (15, 400), (0.002, 0.02), (0.02, 0.2), (30, 120), (0.95, 1.05), (0.98, 1.02), (0, 1), (0, 1)
    film, conductivity, diameter, length, excess, fouling, finish, *_ = _scaled(x, *ranges)
    rate = np.sqrt(4 * film * fouling / (conductivity * diameter))
    return conductivity * np.pi * diameter**2 / 4 * rate * excess * np.tanh(rate * length * finish)


HELD_OUT = {
    branin: 2,
    circuit_phase: 4,
    prey_left: 4,
    epidemic_peak: 5,
    projectile_range: 5,
    network_delay: 5,
    reactor_yield: 6,
    column_margin: 6,
    fin_loss: 9,
}

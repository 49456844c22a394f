"""Test problems on the unit cube.

`DEVELOPMENT` helped to choose the default emulator's constants. Nothing may be tuned to `HELD_OUT`.
"""

import numpy as np
from scipy.special import ndtr


def _scaled(x, *ranges):
    return [low + (high - low) * column for column, (low, high) in zip(x.T, ranges, strict=True)]


def piston(x):
    """The cycle time of a piston (Kenett and Zacks 1998)."""
    ranges = (30, 60), (0.005, 0.02), (0.002, 0.01), (1e3, 5e3), (9e4, 1.1e5), (290, 296), (340, 360)
    mass, area, volume, spring, pressure, ambient, gas = _scaled(x, *ranges)
    force, work = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))


def piston_runs(count, seed):
    x = np.random.default_rng(seed).random((count, 7))
    return x, piston(x)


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


def tank_level(x):
    """The highest level in a tank that a storm fills and an orifice drains."""
    area, orifice, rain, duration, level = _scaled(x, (20, 60), (0.02, 0.1), (0.1, 0.6), (200, 900), (0.2, 1.5))

    def rates(height, time):
        inflow = rain * np.exp(-((time / duration - 1) ** 2) * 4)
        return (inflow - 0.6 * orifice * np.sqrt(19.62 * np.maximum(height, 0))) / area, np.ones(len(x))

    return _integrate(rates, (level, 0), 2000, 400)[:, 0].max(axis=0)


def spring_overshoot(x):
    """The largest displacement of a stiffening spring under a sudden load."""
    mass, damping, stiffness, cubic, load = _scaled(x, (0.5, 2), (0.1, 1.5), (1, 5), (0, 3), (0.5, 4))

    def rates(place, speed):
        return speed, (load - damping * speed - stiffness * place - cubic * place**3) / mass

    return _integrate(rates, (0 * mass, 0), 8, 400)[:, 0].max(axis=0)


def drug_level(x):
    """The concentration six hours after an oral dose, with two compartments and saturable elimination."""
    ranges = (0.3, 2), (10, 40), (2, 12), (0.5, 4), (0.05, 0.6), (0.05, 0.4), (50, 200)
    uptake, volume, capacity, half, out, back, dose = _scaled(x, *ranges)

    def rates(gut, blood, tissue):
        exchange, cleared = out * blood - back * tissue, capacity * blood / (half * volume + blood)
        return -uptake * gut, uptake * gut - exchange - cleared, exchange

    return _integrate(rates, (dose, 0, 0), 6, 200)[-1, 1] / volume


def exchanger_duty(x):
    """The duty of a counterflow heat exchanger, which has a kink where the two streams' capacities are equal."""
    hot, cold, area, inner, outer, gap = _scaled(x, (1, 5), (1, 5), (2, 10), (0.5, 3), (0.3, 2), (30, 90))
    least, ratio = np.minimum(hot, cold), np.minimum(hot / cold, cold / hot)
    decay = np.exp(-area / (1 / inner + 1 / outer) / least * (1 - ratio))
    return least * gap * (1 - decay) / (1 - ratio * decay)


def option_price(x):
    """The Black-Scholes price of a call."""
    spot, years, rate, volatility = _scaled(x, (70, 130), (0.1, 2), (0, 0.08), (0.1, 0.5))
    spread = volatility * np.sqrt(years)
    reach = (np.log(spot / 100) + rate * years) / spread + spread / 2
    return spot * ndtr(reach) - 100 * np.exp(-rate * years) * ndtr(reach - spread)


def plume(x):
    """The ground-level concentration downwind of a chimney."""
    ranges = (2, 10), (30, 80), (500, 3000), (0, 150), (0.06, 0.16), (0.03, 0.12), (5, 20), (0, 1)
    wind, stack, distance, offset, sideways, upward, rise, _ = _scaled(x, *ranges)
    width, depth = sideways * distance**0.95, upward * distance**0.95
    exponent = (offset / width) ** 2 + ((stack + 5 * rise / wind) / depth) ** 2
    return np.exp(-exponent / 2) / (np.pi * wind * width * depth)


def filter_gain(x):
    """The gain in decibels of a second-order filter near its resonance."""
    frequency, natural, damping = _scaled(x, (0.5, 1.6), (0.8, 1.2), (0.15, 0.7))
    return -10 * np.log10((1 - (frequency / natural) ** 2) ** 2 + (2 * damping * frequency / natural) ** 2)


def rocket_speed(x):
    """The speed that two stages reach, printed to four digits."""
    ranges = (250, 320), (320, 450), (100, 400), (20, 80), (0.05, 0.12), (0.07, 0.15), (1, 10), (0.8, 1.6), (1.2, 2)
    first, second, fuel, upper_fuel, shell, upper_shell, payload, loss, thrust = _scaled(x, *ranges)
    top = payload + upper_fuel * (1 + upper_shell)
    gains = first * np.log(1 + fuel / (fuel * shell + top)) + second * np.log(top / (top - upper_fuel))
    return np.round(9.81 * gains - 1500 * loss / thrust)


def settling_speed(x):
    """The terminal speed of a grain, from Stokes' regime to Newton's."""
    ranges = (1e-4, 3e-3), (1500, 5000), (800, 1200), (1e-3, 2e-2), (0.6, 1)
    size, grain, fluid, viscosity, roundness = _scaled(x, *ranges)
    speed = np.full(len(x), 0.1)
    for _ in range(60):
        reynolds = fluid * speed * size / viscosity
        drag = (24 / reynolds * (1 + 0.15 * reynolds**0.687) + 0.42 / (1 + 42500 / reynolds**1.16)) / roundness
        speed = np.sqrt(4 * 9.81 * size * (grain - fluid) / (3 * fluid * drag))
    return speed


def cycle_efficiency(x):
    """The efficiency of a gas turbine with a regenerator."""
    ranges = (4, 20), (260, 310), (1100, 1600), (0.78, 0.9), (0.82, 0.93), (0, 0.85), (0.92, 1)
    ratio, cold, hot, compressor, turbine, recovery, kept = _scaled(x, *ranges)
    compressed = cold * (1 + (ratio**0.286 - 1) / compressor)
    exhaust = hot * (1 - turbine * (1 - (kept * ratio) ** -0.25))
    return (hot - exhaust - 0.87 * (compressed - cold)) / (hot - compressed - recovery * (exhaust - compressed))


def slope_safety(x):
    """The factor of safety of a long slope with seepage."""
    ranges = (0.3, 0.7), (0.4, 0.7), (2, 20), (1, 6), (16, 21), (0, 1)
    slope, friction, cohesion, depth, weight, wet = _scaled(x, *ranges)
    normal = (weight - 9.81 * wet) * depth * np.cos(slope) ** 2
    return (cohesion + normal * np.tan(friction)) / (weight * depth * np.sin(slope) * np.cos(slope))


def pendulum_angle(x):
    """The angle of a damped pendulum after a fixed time."""
    length, damping, start, push = _scaled(x, (0.8, 1.6), (0.05, 0.6), (0.3, 2), (-1, 1))
    return _integrate(lambda a, w: (w, -9.81 / length * np.sin(a) - damping * w), (start, push), 2, 200)[-1, 0]


def culture_mass(x):
    """The biomass in a batch culture, which stops growing when its food runs out."""
    ranges = (0.2, 0.6), (0.2, 2), (0.3, 0.6), (0.005, 0.04), (0.05, 0.3), (8, 25), (20, 200), (0, 1)
    fastest, half, gain, decay, seed, food, inhibition, _ = _scaled(x, *ranges)

    def rates(mass, left):
        growth = mass * fastest * np.maximum(left, 0) / (half + np.abs(left) + left**2 / inhibition)
        return growth - decay * mass, -growth / gain

    return _integrate(rates, (seed, food), 14, 1400)[-1, 0]


def two_mass_frequency(x):
    """The lower natural frequency of two masses on three springs."""
    first, second, left, middle, right = _scaled(x, (1, 4), (1, 4), (1, 10), (0.3, 3), (1, 10))
    a, b = (left + middle) / first, (right + middle) / second
    return np.sqrt((a + b) / 2 - np.sqrt((a - b) ** 2 / 4 + middle**2 / (first * second)))


def hartmann(x):
    """Hartmann's function of three inputs."""
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return -np.exp(-(widths * (x[:, None] - centres) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


HELD_OUT = {
    hartmann: 3,
    pendulum_angle: 4,
    settling_speed: 5,
    two_mass_frequency: 5,
    slope_safety: 6,
    cycle_efficiency: 7,
    culture_mass: 8,
}
DEVELOPMENT = {
    filter_gain: 3,
    option_price: 4,
    tank_level: 5,
    spring_overshoot: 5,
    exchanger_duty: 6,
    drug_level: 7,
    plume: 8,
    rocket_speed: 9,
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

# Outputs of the public simulators in ../shared/data, divided in the same way.
REAL_HELD_OUT = {
    "bwr_core": ["Max4Pin", "Max-Fxy"],
    "marthe_plume": ["p102K", "p2.76", "p29K", "p35K", "p37K", "p38", "p4b"],
    "rod_ejection": ["max_Tf", "avg_Tcool"],
}
REAL_DEVELOPMENT = {
    "air_ingress": ["time_to_onc", "T_after_onc"],
    "al5083_flyer": ["shot104_V6", "shot105_V4", "shot106_V4"],
    "b777_engine": ["thrust", "sfc"],
    "building_energy": ["heating_load", "cooling_load"],
    "bwr_core": ["K-eff", "Max3Pin", "F-delta-H"],
    "diamond": ["casualties_day2", "casualties_day4", "casualties_day6"],
    "marthe_plume": ["p104", "p106", "p31K"],
    "mhd_generator_grad": ["u_avg", "B_ind"],
    "onera_m6_grad": ["lift", "drag"],
    "rod_ejection": ["max_power", "burst_width"],
    "supercompressible": ["sigma_crit"],
}

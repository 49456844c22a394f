import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize

from case_studies.call_centre import model as call_centre
from case_studies.climate import model as climate
from case_studies.epidemic import model as epidemic
from case_studies.heat_sink import solver


def planet(solar_constant=1361.0, diffusivity=0.55, ice_albedo=0.6):
    return pd.DataFrame({"solar_constant": [solar_constant], "diffusivity": diffusivity, "ice_albedo": ice_albedo})


def test_without_ice_the_climate_converges_to_its_legendre_solution():
    def error(bands):
        x = (np.arange(bands) + 0.5) / bands
        absorbed = 1361 / 4 * (1 - climate.OPEN_ALBEDO)
        exact = (absorbed - climate.A) / climate.B - 0.482 * absorbed * (3 * x**2 - 1) / 2 / (climate.B + 6 * 0.55)
        return np.abs(climate.equilibrium(planet(ice_albedo=climate.OPEN_ALBEDO), bands)[0][0] - exact).max()

    assert error(45) < 0.01
    assert error(45) / error(90) == pytest.approx(4, rel=0.05)


@given(st.floats(1200, 1420), st.floats(0.4, 0.7), st.floats(0.55, 0.65))
def test_the_planet_radiates_what_it_absorbs(solar_constant, diffusivity, ice_albedo):
    [temperature], [ice] = climate.equilibrium(planet(solar_constant, diffusivity, ice_albedo))
    x = (np.arange(45) + 0.5) / 45
    absorbed = solar_constant / 4 * (1.241 - 0.723 * x**2) * (0.7 - (ice_albedo - 0.3) * ice)
    assert absorbed.mean() == pytest.approx(climate.A + climate.B * temperature.mean(), abs=1e-6)


def test_a_dim_sun_freezes_the_planet():
    assert climate.simulate(pd.concat([planet(1200), planet(1361)]))["frozen"].tolist() == [True, False]


def test_a_slab_heated_all_over_has_its_closed_form_resistance():
    slab = solver.Mesh(np.array([0, 7, 30.0]), np.array([0, 2, 5.0]), np.ones((2, 2), dtype=bool))
    assert solver.resistance(slab, 0.2, 1e-4, chip=60) == pytest.approx((5 / 0.2 + 1 / 1e-4) / 3600)


def test_thin_fins_on_a_thick_base_follow_fin_theory():
    conductivity, film, fins, thickness, height = 0.2, 5e-5, 21, 0.4, 40
    rate = np.sqrt(2 * film / (conductivity * thickness))
    fin = conductivity * thickness * rate * np.tanh(rate * (height + thickness / 2))
    outer = conductivity * thickness * rate / np.sqrt(2) * np.tanh(rate / np.sqrt(2) * height)  # one face is insulated
    expected = 1 / (60 * ((fins - 2) * fin + 2 * outer + film * (60 - fins * thickness))) + 8 / conductivity / 3600
    found = solver.resistance(solver.mesh(fins, thickness, height, 8, refine=2), conductivity, film, chip=60)
    assert found == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("fins", [6, 13])
def test_the_mesh_is_fine_enough(fins):
    coarse, used, fine = (solver.resistance(solver.mesh(fins, 0.6, 35, 3, refine), 0.2, 3e-5) for refine in (1, 2, 4))
    assert coarse < used < fine < 1.003 * used  # finite elements are always too stiff


def test_the_chip_settles_where_its_power_is_carried_away_or_else_runs_away():
    temperature = solver.chip_temperature(40, 1.5)
    assert (temperature - 30) / 1.5 == pytest.approx(40 * (1 + 0.03 * 2 ** ((temperature - 60) / 25)))
    with pytest.raises(solver.NoSolution, match="runaway"):
        solver.chip_temperature(40, 2.5)


def outbreak(distancing):
    return pd.DataFrame({"r0": [2.6], "infectious_days": 5.0, "distancing": distancing, "first_cases": 120.0})


def test_an_unchecked_epidemic_keeps_its_population_and_reaches_the_final_size():
    history = epidemic.compartments(outbreak(0.0), weeks=60)[:, :, 0] / epidemic.POPULATION
    np.testing.assert_allclose(history.sum(axis=1), 1)
    spared = optimize.brentq(lambda s: s - history[0, 0] * np.exp(-2.6 * (1 - s)), 0, 0.5)
    assert history[-1, 0] == pytest.approx(spared, rel=1e-4)


def test_the_epidemic_agrees_with_scipys_integrator():
    def rates(day, state):
        s, e, i, _ = state
        infected = 2.6 / 5 * (1 - 0.55 / (1 + np.exp(-(day - 42) / 2))) * s * i / 1e6
        return -infected, infected - e / 3, e / 3 - i / 5, i / 5

    exact = integrate.solve_ivp(rates, (0, 168), [1e6 - 120, 120, 0, 0], t_eval=7 * np.arange(25), rtol=1e-9).y
    found = epidemic.simulate(outbreak(0.55).assign(hospital_share=0.02))
    np.testing.assert_allclose(found.iloc[0], np.log(0.02 * np.diff(exact[3])), atol=2e-3)


@pytest.mark.parametrize(("handling", "patience"), [(3.0, 8.0), (4.2, 3.0), (5.5, 1.0)])
def test_a_long_day_at_the_call_centre_follows_the_erlang_a_formula(handling, patience):
    callers = np.arange(300)
    queue = np.maximum(callers - call_centre.AGENTS, 0)
    leaving = (callers - queue) / handling + queue / patience
    chances = np.r_[1, np.cumprod(call_centre.CALLS_PER_MINUTE / leaving[1:])]
    hold = chances @ queue / chances.sum() / call_centre.CALLS_PER_MINUTE  # Little's law
    x = pd.DataFrame({"handling": [handling], "patience": patience})
    day = call_centre.simulate(x, np.random.default_rng(0), calls=2_000_000)
    np.testing.assert_allclose(day.iloc[0], [hold, hold / patience], rtol=0.03)

"""Curves that each run gives at its own steps: from a long table, from files and from a study."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

import emulate
from designs import Space
from emulate.cli import main
from emulate.emulator.data.grids.tables import notes_on, places_in
from emulate.study.joining import curves_from_files, curves_from_long, read_runs
from emulate.study.runner import Runner
from emulate.study.simulators import Output
from emulate.study.tables.reading import parse_table
from emulate_support.errors import InputError

RATES = np.linspace(1, 4, 8)


def ringing(rate, t):
    return np.exp(-0.2 * rate * t) * np.cos(rate * t)


def steps_of(rate, end=5.0):
    """The times that an adaptive solver takes on the oscillator."""
    matrix = np.array([[0, 1], [-1.04 * rate**2, -0.4 * rate]])
    return solve_ivp(lambda _, state: matrix @ state, (0, end), [1, -0.2 * rate], rtol=1e-7, atol=1e-9).t


def long_table(curve=ringing, times=steps_of, rates=RATES):
    parts = [
        pd.DataFrame({"run": run, "rate": r, "t": times(r), "v": curve(r, times(r))}) for run, r in enumerate(rates)
    ]
    return pd.concat(parts, ignore_index=True)


def grid_and_values(table):
    places = places_in(table.columns)["v"]
    return np.array(list(places.values())), table[list(places)].to_numpy()


def stated(note, opening):
    return float(note.split(opening)[1].split()[0])


@pytest.mark.parametrize("seed", range(6))
def test_the_grid_resolves_the_curves_and_the_note_gives_the_true_cost(seed):
    rates, unit = np.random.default_rng(seed).uniform(0.5, 2 + 2 * seed, 6), 10.0 ** (3 * seed - 9)
    long = long_table(rates=rates)
    curves = curves_from_long(long.assign(t=long["t"] * unit), "t")
    grid, values = grid_and_values(curves.table)
    grid, fine = grid / unit, np.linspace(0, 5, 5001)
    assert not curves.incomplete and grid[[0, -1]] == pytest.approx([0, 5])
    error = np.abs(values - ringing(rates[:, None], grid)).max()
    between = max(np.abs(np.interp(fine, grid, row) - ringing(r, fine)).max() for r, row in zip(rates, values))  # noqa: B905
    assert error < min(stated(curves.notes[0], "off by about"), 1e-3)
    assert between < 0.012 and stated(curves.notes[0], "by up to") == pytest.approx(between, rel=0.5)
    assert max(map(len, curves.table.columns)) < 14


def test_a_sweep_over_decades_gets_a_logarithmic_grid():
    def gain(rate, f):
        return -10 * np.log10(1 + (f / 10**rate) ** 2)

    curves = curves_from_long(long_table(gain, lambda rate: np.geomspace(1e7, 1, int(40 + 9 * rate))), "t")
    grid, values = grid_and_values(curves.table)
    assert grid[[0, -1]].tolist() == [1, 1e7] and np.ptp(np.diff(np.log10(grid))) < 0.01
    np.testing.assert_allclose(values, gain(RATES[:, None], grid), atol=0.01)
    assert "logarithmic" in curves.notes[0]


def test_a_fast_edge_in_a_long_transient_gets_a_graded_grid():
    def rise(rate, t):
        return -np.expm1(-2000 * rate * t) + t

    curves = curves_from_long(long_table(rise, lambda rate: np.linspace(0, 1, int(90 + 9 * rate)) ** 5), "t")
    grid, values = grid_and_values(curves.table)
    fine = np.linspace(0, 1, 999) ** 5
    assert len(grid) < 100 and np.abs(np.interp(fine, grid, values[-1]) - rise(RATES[-1], fine)).max() < 0.012


def test_an_early_end_is_missing_beyond_it_and_a_lone_long_run_sets_no_grid():
    ends = dict(zip(RATES, [2.05, 5, 5, 5, 5, 5, 5, 9], strict=True))
    curves = curves_from_long(long_table(times=lambda rate: steps_of(rate, ends[rate])), "t")
    grid, values = grid_and_values(curves.table)
    assert grid[-1] == 5 and list(curves.incomplete) == [0] and "1 run gave beyond" in curves.notes[0]
    assert (np.isnan(values) == np.outer(RATES == 1, grid > 2.05)).all()


def test_solvers_that_start_late_and_overshoot_leave_no_gaps():
    curves = curves_from_long(long_table(times=lambda rate: np.arange(1, 5 / (0.01 * rate) + 2) * 0.01 * rate), "t")
    assert not curves.incomplete and grid_and_values(curves.table)[0][-1] == 5


def test_both_sides_of_a_breakpoint_are_kept_apart():
    def times(rate):
        return np.r_[np.linspace(0, 2, int(9 * rate)), np.linspace(2, 5, int(7 * rate))]

    def switched(rate, t):
        return rate * t + 10 * (np.arange(len(t)) >= int(9 * rate))

    grid, values = grid_and_values(curves_from_long(long_table(switched, times), "t").table)
    np.testing.assert_allclose(values, RATES[:, None] * grid + 10 * (grid >= 2), atol=1e-9)


def test_rows_written_twice_or_in_no_order_change_nothing():
    long = long_table()
    restarted = pd.concat([long[:20], long[12:30], long[29:]])
    for table in (restarted, long.sample(frac=1, random_state=0)):
        found = curves_from_long(table, "t").table.sort_values("run", ignore_index=True)
        pd.testing.assert_frame_equal(found, curves_from_long(long, "t").table)


def test_a_gap_in_a_run_is_not_bridged():
    long = long_table()
    long.loc[10:12, "v"] = np.nan
    grid, values = grid_and_values(curves_from_long(long, "t").table)
    assert (np.isnan(values[0]) == ((long["t"][9] < grid) & (grid < long["t"][13]))).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,0,1\n2,1.2,2\n2,1.1,3\n2,2.5,4", "run 2: its t goes backwards, from 1.2 to 1.1 at point 3"),
        ("2,0,1\n2,1,2\n2,2,3\n2,0,5\n2,1,6\n2,2,7", "run 2: its t goes backwards, from 2 to 0"),
        ("2,0,1\n2,0,5\n2,1,2\n2,1,6\n2,2,3\n2,2,7", "run 2: it has several values at one t"),
        ("2,0,1\n2,1,2\n2,1,9\n2,2,3", "Run 2 repeats its t 1, with another v"),
        ("2,0,1\n2,,2\n2,2,3", "Run 2 lacks its t"),
    ],
)
def test_steps_that_make_no_curve(rows, message):
    with pytest.raises(InputError, match=message):
        curves_from_long(parse_table(f"run,t,v\n1,0,1\n1,1,2\n1,2,3\n{rows}\n"), "t")


def test_a_number_that_was_cut_off_is_not_used(tmp_path):
    for run, text in enumerate(["0,1\n1,250\n2,3\n", "0,2\n1,260\n2,4\n", "0,3\n1,2"]):
        (tmp_path / f"{run}.csv").write_text(f"t,v\n{text}")
    assert curves_from_files(sorted(tmp_path.iterdir())).table["v_1"].fillna(-1).tolist() == [250, 260, -1]


@pytest.fixture(scope="module")
def emulator():
    table = curves_from_long(long_table(rates=np.linspace(1, 2, 8)), "t").table
    return emulate.fit(table[["rate"]], table.filter(like="v_"), kernel="matern52", layout="field")


def test_later_runs_go_onto_the_emulators_grid(emulator, tmp_path):
    assert any("interpolated to a shared grid" in note for note in emulator.notes)
    rates = np.array([1.1, 1.5, 1.9])
    long, truth = (
        long_table(times=lambda r: steps_of(r, 7.0), rates=rates),
        ringing(rates[:, None], emulator.output_index),
    )
    long.to_csv(tmp_path / "later.csv", index=False)
    with pytest.warns(emulate.EmulatorWarning, match="emulator's grid"):
        table = read_runs([tmp_path / "later.csv"], along="t", onto=emulator.outputs)
    np.testing.assert_allclose(table[emulator.outputs], truth, atol=1e-4)
    other = pd.DataFrame({f"v_{t:g}": ringing(rates, t) for t in np.linspace(0, 5, 73)})
    with pytest.warns(emulate.EmulatorWarning, match="emulator's grid"):
        updated = emulator.update(pd.DataFrame({"rate": rates}), other, refit=False)
    np.testing.assert_allclose(updated.runs.y[-3:], truth, atol=1e-4)
    with pytest.raises(InputError, match="Check the units of t"):
        curves_from_long(long.assign(t=long["t"] + 100), "t", onto=emulator.outputs)


def test_a_study_stores_the_raw_curves_and_gives_them_on_one_grid(emulator, tmp_path):
    def simulator(rate):
        from math import cos, exp

        times = [5 * (step / (40 * rate)) ** 1.2 for step in range(int(40 * rate) + 1)]
        times[7] = times[5 if rate == 3 else 7] + 1e-3
        return {"t": times, "v": [exp(-0.2 * rate * t) * cos(rate * t) for t in times], "top": rate}

    outputs = {"v": Output(along="t"), "top": Output()}
    runner = Runner(simulator, Space({"rate": (1.0, 3.0)}), outputs, tmp_path / "runs", workers=1)
    table = runner(pd.DataFrame({"rate": [1.0, 2.0, 3.0]}))
    grid, values = grid_and_values(table)
    np.testing.assert_allclose(values[:2], ringing(np.array([[1.0], [2.0]]), grid), atol=1e-4)
    assert table["failure"][:2].isna().all() and "t goes backwards" in table["failure"].iloc[2]
    assert list(table)[-2:] == ["top", "failure"] and "shared grid" in notes_on(table)[0]
    assert len(json.loads((tmp_path / "runs/results/2.json").read_text())["outputs"]) == 81 + 1
    later = runner.onto(emulator.outputs).collect(pd.DataFrame({"rate": [2.0]}))
    np.testing.assert_allclose(later[emulator.outputs].iloc[0], ringing(2.0, emulator.output_index), atol=1e-4)


def test_the_command_line_fits_a_long_table_and_validates_on_a_file_for_each_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    long_table(rates=np.linspace(1, 2, 10)).to_csv("history.csv", index=False)
    later = long_table(times=lambda rate: steps_of(rate, 4.5 * rate), rates=np.linspace(1.05, 1.95, 6))
    later[["run", "rate"]].drop_duplicates().to_csv("inputs.csv", index=False)
    files = [f"run_{run}.csv" for run in range(6)]
    for name, (_, table) in zip(files, later.groupby("run"), strict=True):
        table[["t", "v"]].to_csv(name, index=False)
    fit = ["fit", "history.csv", "--outputs", "v_*", "--kernel", "matern52", "-o", "m.emu"]
    for words in (fit, ["validate", "m.emu", "inputs.csv", *files, "--json"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match=r"^0$"):
            main([*words, "--along", "t"])
    out, err = capsys.readouterr()
    assert json.loads(out)["decision"].startswith("use") and "emulator's grid" in " ".join(err.split())
    assert any("shared grid" in note for note in emulate.load("m.emu").notes)


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice")
def test_a_transient_of_ngspice_matches_the_circuits_formula(tmp_path):
    (tmp_path / "rc.cir.template").write_text(
        "rc\nv1 a 0 pulse(0 1 1u 1p 1p 1 2)\nr1 a b {r}\nc1 b 0 1n\n.control\nset wr_singlescale\nset wr_vecnames\n"
        "tran 20n 10u\nlet v = v(b)\nwrdata v.txt v\nquit\n.endc\n.end\n"
    )
    (tmp_path / "study.toml").write_text(
        'inputs.r = [200, 2000]\noutputs.v = { file = "v.txt", along = "time" }\n'
        '[simulator]\ncommand = "ngspice -b rc.cir"\ntemplate = "rc.cir.template"\n'
    )
    ohms = np.array([200.0, 700.0, 2000.0])
    runs = emulate.read_study(tmp_path / "study.toml").runner(workers=1)(pd.DataFrame({"r": ohms}))
    grid, values = grid_and_values(runs)
    np.testing.assert_allclose(values, -np.expm1(-np.maximum(grid - 1e-6, 0) / (1e-9 * ohms[:, None])), atol=2e-3)

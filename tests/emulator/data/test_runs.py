import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import emulate
from emulate import EmulatorWarning, InputError


def fit(x, y, **options):
    return emulate.fit(x, y, **{"kernel": "matern52"} | options)


def changed(data, row, value, column=None):
    data = data.astype(object)
    data.loc[row if column is None else (row, column)] = value
    return data


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (changed(x, 13, "fast", "speed"), y), "'speed' of run 13 holds the text 'fast'"),
        (lambda x, y: (x, changed(y, 16, "crash")), "'lift' of run 16 holds the text 'crash'"),
        (lambda x, y: (changed(x, 13, np.nan, "angle"), y), "'angle' of run 13 is empty"),
        (lambda x, y: (changed(x, 19, np.inf, "angle"), y), "'angle' of run 19 is infinite"),
        (lambda x, y: (x, y[1:]), "24 rows of inputs but 23 of outputs"),
        (lambda x, y: (x[:3], y[:3]), "Too few runs: there are 3"),
        (lambda x, y: (x[:0], y[:0]), "Too few runs: there are 0"),
        (lambda x, y: (x, y * np.nan), "Too few runs.*Set aside as failed"),
        (lambda x, y: (x.assign(lift=y), y), "'lift' is among both"),
        (lambda x, y: (x.set_axis(["a", "a"], axis=1), y), "more than one column named 'a'"),
        (lambda x, y: (x, y.set_axis(y.index + 1)), "indexed differently"),
        (lambda x, y: (np.ones((4, 2, 2)), y), "must be a table"),
        (lambda x, y: (x[:2], [[1, 2], [3]]), "rows differ in length"),
        (lambda x, y: (x.assign(when=pd.Timestamp("2020-01-01")), y), "'when' holds values of type"),
        (lambda x, y: (x.assign(note=[f"n{i}" for i in x.index]), y), "'note' holds 24 different pieces of text"),
        (lambda x, y: (x.iloc[[0, *range(23)]].set_axis(x.index), y), "inputs of runs 10 and 13 are the same"),
    ],
)
def test_bad_runs_are_named(table, spoil, message):
    with pytest.raises(InputError, match=message):
        fit(*spoil(*table))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "matern25"}, "Did you mean 'matern"),
        ({"trend": "cubic"}, "no trend 'cubic'"),
        ({"transform": "log"}, "'lift' is not positive in run"),
        ({"lengths": {"sped": 1.0}}, "Did you mean 'speed'"),
        ({"lengths": [1.0, -1.0]}, "'angle' must be positive"),
        ({"lengths": 1.0, "kernel": "auto"}, "only for a kernel given by name"),
        ({"exclude": [11]}, "no run 11"),
        ({"bounds": (1, 0)}, "must be below"),
        ({"trend": lambda x: np.ones(3)}, "gave 3 rows for 24 points"),
        ({"seed": -1}, "seed"),
        ({"noise": True}, 'give noise="estimate"'),
        ({"noise": {"drag": 0.1}}, "no column 'lift'"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        fit(*table, **options)


def test_too_few_runs_for_the_trend(table):
    x, y = table
    with pytest.raises(InputError, match="8 usable runs, and 9 are needed for this trend"):
        fit(x[:8], y[:8], trend="quadratic")


def test_bad_points_are_named(table):
    x, y = table
    emulator = fit(x, y)
    with pytest.raises(InputError, match=r"no column 'angle'.*'Angle'"):
        emulator.predict(x.rename(columns={"angle": "Angle"}))
    with pytest.raises(InputError, match=r"need 2 columns .* but have 3"):
        emulator.predict(np.ones((4, 3)))
    with pytest.raises(InputError, match="'angle' of row 1 is empty"):
        emulator.mean(np.array([[110, 0], [110, np.nan]]))
    with pytest.raises(InputError, match="between 0 and 1"):
        emulator.predict(x).interval(95)


def test_failed_and_excluded_runs_are_kept_and_listed_and_the_rest_stay_paired(table):
    x, y = table
    spoilt = changed(changed(changed(y, 13, None), 22, -999), 40, 1e3)
    with pytest.warns(EmulatorWarning) as caught:
        emulator = fit(x, spoilt, failure_values=-999, exclude=[40])
    assert "runs 13 and 22" in str(caught[0].message) and "run 40" in str(caught[1].message)
    assert emulator.runs.x.index[emulator.runs.failed].tolist() == [13, 22]
    clean = fit(x.drop([13, 22, 40]), y.drop([13, 22, 40]))
    assert_allclose(emulator.mean(x, quiet=True), clean.mean(x, quiet=True))


def test_exact_repeats_are_merged(table):
    x, y = table
    with pytest.warns(EmulatorWarning, match="exact repeat"):
        emulator = fit(pd.concat([x, x[:3]]), pd.concat([y, y[:3]]))
    assert_allclose(emulator.predict(x * 1.001).sd, fit(x, y).predict(x * 1.001).sd)


def test_labelled_outputs_are_paired_by_label(table):
    x, y = table
    assert_allclose(fit(x, y[::-1]).mean(x), y)
    shuffled = x.reset_index(drop=True).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="indexed differently"):  # by label or by position? It could be either.
        fit(shuffled, y.reset_index(drop=True))


def test_an_array_is_paired_by_position_with_a_shuffled_series(table):
    runs = pd.concat(table, axis=1).reset_index(drop=True).sample(frac=1, random_state=0)
    x = runs[["speed", "angle"]].to_numpy()
    emulator = fit(x[:20], runs.lift[:20].set_axis(np.argsort(runs.index[:20]))).update(x[20:], runs.lift[20:])
    assert_allclose(emulator.mean(x), runs.lift)


@pytest.mark.parametrize("outputs", [lambda y: y[::-1], lambda y: y[::-1].reset_index()])
def test_run_ids_in_a_column_pair_the_rows(table, outputs):
    x, y = table
    emulator = fit(x[:20].reset_index(), outputs(y[:20])).update(x[20:].reset_index(), outputs(y[20:]))
    assert emulator.outputs == ["lift"]
    assert_allclose(np.ravel(emulator.mean(x)), y)
    with pytest.raises(InputError, match="indexed differently"):
        fit(x.reset_index(), outputs(y.rename({13: 14})))


def test_columns_that_are_not_taken_as_inputs_are_named(table):
    x, y = table
    with pytest.warns(EmulatorWarning, match="'NO' was taken as a label"):
        fit(x.assign(NO=range(24)), y)
    with pytest.warns(EmulatorWarning, match="Not in the space.*'angle'"):
        fit(x, y, space={"speed": (100, 150)})
    assert fit(x.reset_index().replace({"run": {13: 10}}), y.to_numpy()).inputs == ["speed", "angle"]


def test_columns_keep_their_meaning_however_they_are_given(table):
    x, y = table
    assert_allclose(fit(x, y, space={"angle": (0, 1e-3), "speed": (100, 150)}).mean(x.to_numpy()), y)
    assert_allclose(fit(x.to_dict("records"), y.to_numpy()).mean(x[["angle", "speed"]]), y)
    numbered = x.set_axis([0, 1], axis=1)
    assert_allclose(fit(numbered, y).mean(numbered[[1, 0]]), y)


def test_levels_and_switches_are_known_in_their_written_form(table):
    x, y = table
    x = x.assign(steel=pd.Categorical([304, 316, 410] * 8), flap=[True, False] * 12)
    assert_allclose(fit(x, y).mean(x.astype({"steel": str, "flap": str})), y)


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_runs_that_are_set_aside_teach_nothing(table):
    x, y = table
    x = x.assign(alloy=["z", *["a", "b"] * 11, "a"], load=1.0)
    emulator = fit(x, changed(y, 10, "crash"), exclude=[10.0])
    with pytest.raises(InputError, match="Every run with 'alloy' = 'z'"):
        emulator.predict(x)
    with pytest.raises(InputError, match="'load' never varied"):
        emulator.update(x[1:3].assign(load=2.0), y[1:3], refit=False)
    rounded = y.mask(y.index == 13, -999.9).astype(np.float32)
    assert fit(x, rounded, failure_values=[-999.9]).runs.failed.sum() == 1


def test_a_run_id_is_never_an_input(table):
    x, y = table
    emulator = fit(x.reset_index(), y.to_numpy())
    assert emulator.inputs == ["speed", "angle"]
    assert emulator.runs.x.index.equals(x.index)


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
@pytest.mark.parametrize(
    ("rows", "value", "message"),
    [
        ([13, 40], -999, "-999 .* runs 13 and 40"),
        ([13, 40], 0, "value 0 "),
        ([31], 15, "run 31"),
        ([31], 1e4, "run 31"),
    ],
)
def test_suspicious_runs_are_pointed_out_and_kept(table, kernel, rows, value, message):
    x, y = table
    y = y + 10
    y[rows] = value
    with pytest.warns(EmulatorWarning, match=message):
        emulator = fit(x, y, kernel=kernel)
    assert_allclose(emulator.mean(x), y, atol=1e-8)


@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_clean_runs_raise_no_suspicion(table, kernel):
    x, y = table
    assert (
        fit(x, pd.DataFrame({"plain": y, "steep": np.exp(3 * y), "from_zero": y - y.min()}), kernel=kernel).notes == ()
    )


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_leaving_out_a_run_takes_its_own_repeats_and_no_others(design, wave):
    x = design(12, 2)[[*range(12), 0, 0, 1]]
    fewer = fit(x, wave(x)).without([0], refit=False)
    assert np.flatnonzero(fewer.runs.excluded).tolist() == [0, 12, 13]
    assert np.flatnonzero(fewer.runs.repeated).tolist() == [14]


def test_runs_to_leave_out_are_positions_or_a_mask(design, wave):
    x = design(12, 2)
    emulator = fit(x, wave(x))
    for rows in [(1, 2), {1, 2}, range(1, 3), np.isin(range(12), [1, 2])]:
        assert np.flatnonzero(emulator.without(rows, refit=False).runs.excluded).tolist() == [1, 2]
    for rows in [[12], "first", [1.5], [True, False]]:
        with pytest.raises(InputError, match="positions from 0 to 11"):
            emulator.without(rows)


def test_masked_entries_are_missing_values(design, wave):
    x, more = design(12, 2), design(3, 2, seed=1)
    emulator = fit(x, wave(x))
    with pytest.warns(EmulatorWarning, match="Set aside as failed"):
        updated = emulator.update(more, np.ma.masked_equal([*wave(more)[:2], 1e36], 1e36), refit=False)
    assert np.flatnonzero(updated.runs.failed).tolist() == [14]
    with pytest.raises(InputError, match="'x2' of row 0 is empty"):
        emulator.predict(np.ma.masked_equal([[0.5, 0.0]], 0.0))


def test_naming_the_axes_of_a_table_leaves_the_emulator_alone(design, wave):
    x = pd.DataFrame(design(12, 2), pd.Index(range(5, 17), name="run"), ["a", "b"])
    y = pd.DataFrame({"f": wave(x), "g": -wave(x)}, x.index)
    emulator = fit(x, y)
    for table in (x, y, emulator.mean(x), emulator.runs.y):
        table.index.name, table.columns.name = "mine", "also mine"
    assert (emulator.runs.y.index.name, emulator.runs.y.columns.name) == ("run", None)


def test_an_edited_copy_of_the_runs_agrees_with_itself(design, wave):
    x = design(12, 2)
    emulator = fit(x, wave(x))
    runs = emulator.runs
    runs.excluded[0], runs.y.iloc[1, 0] = True, np.nan
    assert runs.used_x.index.tolist() == list(range(2, 12))
    assert emulator.runs.used.all()

import io
import json
import re
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

import designs
import emulate
from emulate import InputError, gp
from emulate.emulator.storage.schema import TAGS

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


def reloaded(emulator, folder, **options):
    emulator.save(folder / "model.emu")
    return emulate.load(folder / "model.emu", **options)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries["model.json"] = change(entries["model.json"].decode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)


def test_everything_comes_back(tmp_path):
    space = designs.Space(
        {"k": stats.loguniform(1e-3, 1), "材料": ["a", "b", "c"], "n": designs.Integer(1, 9), "g": 9.8}
    )
    x, new = designs.latin_hypercube(space, 30, seed=0).rename(index="case {}".format), space.sample(10)
    y = pd.DataFrame({"p": x.k * x.n, "q": (x["材料"] == "a") + np.sqrt(x.n)})
    y.iloc[3, 0], y.iloc[5, 1] = np.nan, -999
    emulator = emulate.fit(x, y, space=space, bounds={"p": (0, None)}, failure_values=[-999], exclude=["case 7"])
    loaded = reloaded(emulator, tmp_path)
    assert_frame_equal(loaded.predict(new).to_frame(), emulator.predict(new).to_frame(), check_exact=True)
    assert_frame_equal(loaded.runs.x, emulator.runs.x)
    assert_frame_equal(loaded.runs.y, y)
    assert (repr(loaded), repr(loaded.space)) == (repr(emulator), repr(space))
    assert_array_equal(loaded.without([0]).mean(new), emulator.without([0]).mean(new))


def test_a_space_that_cannot_be_stored_is_refused_before_the_file_is_touched(tmp_path, table):
    x, y = table
    emulate.fit(x, y, kernel="matern52").save(tmp_path / "model.emu")
    before = (tmp_path / "model.emu").read_bytes()
    space = designs.Space({"speed": stats.rv_histogram(np.histogram(x.speed), density=True)(), "angle": (0, 1e-3)})
    with pytest.raises(InputError, match="'speed'"):
        emulate.fit(x, y, space=space, kernel="matern52").save(tmp_path / "model.emu")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def stall(x):
    return pd.DataFrame({"stall": x.speed * x.angle})


class Cauchy(gp.Radial):
    def profile(self, squared):
        return 1 / (1 + squared), -1 / (1 + squared) ** 2


def test_a_users_code_is_stored_by_name_and_supplied_again(tmp_path, table):
    x, y = table
    emulator = emulate.fit(x, y, kernel=Cauchy([1.0, 1.0]), trend=stall)
    with pytest.raises(InputError, match=r"code=\[Cauchy\]"):
        reloaded(emulator, tmp_path)
    assert_array_equal(reloaded(emulator, tmp_path, code=[Cauchy, stall]).mean(x * 1.01), emulator.mean(x * 1.01))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-30], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: text.replace('"output_transform"', '"os.system"'), "damaged"),
        (lambda text: text.replace('"weight"', '"wait"'), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "Upgrade"),
    ],
)
def test_an_altered_document_is_refused(tmp_path, skewed, change, message):
    skewed.save(tmp_path / "model.emu")
    rewritten(tmp_path / "model.emu", change)
    with pytest.raises(InputError, match=message):
        emulate.load(tmp_path / "model.emu")


def test_a_damaged_file_is_refused_or_unharmed(tmp_path, skewed):
    path, new = tmp_path / "model.emu", [[0.3, 0.6]]
    skewed.save(path)
    good = path.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 0xFF]) + good[at + 1 :] for at in range(0, len(good), 23)]
    refused = 0
    for data in [b"", b"a,b\n1,2\n", good[: len(good) // 2], *flipped]:
        path.write_bytes(data)
        try:
            assert emulate.load(path).mean(new) == skewed.mean(new)
        except InputError:
            refused += 1
    assert refused > 0.9 * len(flipped)
    with pytest.raises(InputError, match="no model file"):
        emulate.load(tmp_path / "other.emu")


def test_a_file_that_unpacks_too_far_is_refused(tmp_path, skewed, monkeypatch):
    monkeypatch.setattr("emulate.emulator.storage.archive.LARGEST_UNPACKED", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        reloaded(skewed, tmp_path)


def test_a_file_of_format_1_still_gives_the_answers_that_it_gave():
    emulator = emulate.load(Path(__file__).with_name("format_1.emu"))
    recorded = [
        [
            6.646029173947377,
            0.00852494283139595,
            6.629217678581275,
            6.662872344715598,
            0.21629323783870108,
            0.001509875328487798,
            0.21331290321349766,
            0.2192735724639045,
        ]
    ]
    np.testing.assert_allclose(emulator.predict({"k": 0.2, "t": 1.1, "alloy": "b"}).to_frame(), recorded, rtol=1e-3)
    assert (len(emulator.runs.x), emulator.runs.failed.sum()) == (30, 1)


def test_a_shared_parameter_is_still_shared_when_a_loaded_emulator_is_refitted(design, wave, tmp_path):
    x, length = design(20, 2), gp.Parameter(0.5, 0.01, 100.0)
    emulator = emulate.fit(x, wave(x), kernel=gp.Subset(gp.Matern52(length), (0,)) * gp.Matern32(length))
    new = design(5, 2, seed=1)
    assert_array_equal(*(each.without([0]).mean(new) for each in (emulator, reloaded(emulator, tmp_path))))


def test_an_optimisations_guide_loads_in_a_fresh_process(tmp_path, table):
    x, y = table
    guide = emulate.optimize(emulate.fit(x[:8], y[:8]), simulator=lambda x: np.sin(x.speed / 9), runs=1).guide
    guide.save(tmp_path / "guide.emu")
    program = "import emulate; print(emulate.load('guide.emu').mean([[120, 5e-4]], quiet=True)[0])"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert float(printed) == pytest.approx(guide.mean([[120, 5e-4]], quiet=True)[0])


def test_a_built_in_class_without_a_tag_is_not_saved(tmp_path, skewed, monkeypatch):
    monkeypatch.delitem(TAGS, gp.Polynomial)
    with pytest.raises(InputError, match="cannot hold a Polynomial"):
        skewed.save(tmp_path / "model.emu")
    assert not list(tmp_path.iterdir())


class Forgetful(gp.Radial):
    """Its power is not a field, so a file cannot hold it."""

    power = 1.0

    def profile(self, squared):
        return (1 + squared) ** -self.power, -self.power * (1 + squared) ** (-self.power - 1)


def forgetful():
    kernel = Forgetful([1.0, 1.0])
    kernel.power = 0.01
    return kernel


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": forgetful()}, "Nothing was saved.*'Forgetful'"),
        (
            {
                "kernel": "matern52",
                "trend": lambda x: np.sin(x.speed / 10),
                "space": designs.Space({"speed": (100, 150), "angle": (0, 1e-3)}, lambda x: x.speed < 200),
            },
            "Nothing was saved.*'<lambda>'",
        ),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(tmp_path, table, options, message):
    emulator = emulate.fit(*table, **options)
    with pytest.raises(InputError, match=message):
        emulator.save(tmp_path / "model.emu")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "wrong", [lambda x: np.cos(9 * x[:, :1]), lambda x: np.sin(4 * x[:, :1]), lambda x: x[:, 7], lambda x: x[:3]]
)
@pytest.mark.parametrize("on_a_grid", [False, True])
def test_another_function_of_the_same_name_is_refused(tmp_path, design, wrong, on_a_grid):
    x = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T if on_a_grid else design(25, 2)
    emulator = emulate.fit(x, np.sin(5 * x[:, 0]) + x[:, 1], kernel="matern52", trend=lambda x: np.sin(5 * x[:, :1]))
    with pytest.raises(InputError, match="does not load with the '<lambda>' that you supplied"):
        reloaded(emulator, tmp_path, code=[wrong])


def test_another_kernel_of_the_same_name_is_refused(tmp_path, table):
    emulator = emulate.fit(*table, kernel=Cauchy([1.0, 1.0]))
    with pytest.raises(InputError, match=r"'Cauchy' that you supplied \(it does not predict"):
        reloaded(emulator, tmp_path, code=[type("Cauchy", (gp.Matern52,), {})])


def test_a_trend_that_is_defined_only_at_the_runs_is_saved_with_a_warning(tmp_path):
    def looked_up(x):
        return x.size_code.map({0.0: 1.0, 1.0: 4.0, 2.0: 2.0})

    x = pd.DataFrame({"size_code": np.arange(12.0) % 3, "load": np.linspace(0, 1, 12)})
    emulator = emulate.fit(x, looked_up(x) + x.load**2, kernel="matern52", trend=looked_up)
    with pytest.warns(emulate.EmulatorWarning, match="cannot be checked"):
        assert_array_equal(reloaded(emulator, tmp_path, code=[looked_up]).mean(x), emulator.mean(x))


def test_a_classifier_that_answers_differently_is_refused(tmp_path, table):
    x, y = table
    emulate.classify(x, y > y.median()).save(tmp_path / "model.emu")
    rewritten(tmp_path / "model.emu", lambda text: text.replace('"gaussian"', '"matern12"'))
    with pytest.raises(InputError, match="does not predict what it predicted"):
        emulate.load(tmp_path / "model.emu")


def test_wider_error_bars_do_not_make_a_file_unsound(tmp_path, skewed):
    skewed.save(tmp_path / "model.emu")
    rewritten(tmp_path / "model.emu", lambda text: re.sub(r'(?<="variance_inflation": )[\d.]+', "1000.0", text))
    assert emulate.load(tmp_path / "model.emu").predict([[0.3, 0.6]]).sd > 3 * skewed.predict([[0.3, 0.6]]).sd


def inline(dtype, shape, items=(0,)):
    return {"type": "array", "dtype": dtype, "shape": shape, "items": items}


def array_header(dtype, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    return header.getvalue()


ARRAY_FILE, LABELS = {"type": "array file", "name": "0.npy"}, list(range(10_000))
VAST = {
    "shape": (inline("<f8", [30_000, 10_000]), b""),
    "empty shape": (inline("<f8", [10**9, 0], []), b""),
    "text dtype": (inline("<U400000000", [1], ["a"]), b""),
    "nested dtype": (inline("(20000,10000)f8", [1]), b""),
    "file's shape": (ARRAY_FILE, array_header("<f8", (30_000, 10_000))),
    "file's dtype": (ARRAY_FILE, array_header("|V2000000000", (1,))),
    "repeated file": ([ARRAY_FILE] * 1000, array_header("<f8", (10**5,)) + bytes(8 * 10**5)),
    "table": (
        {"type": "table", "columns": LABELS, "index": LABELS, "values": LABELS, "index_names": [None]}
        | {"categories": {"type": "dict", "items": []}},
        b"",
    ),
    "document": (None, b""),
}


@pytest.mark.parametrize("case", VAST)
def test_a_small_file_that_declares_something_vast_is_refused_before_memory_is_taken(tmp_path, case):
    entry, array = VAST[case]
    document = json.dumps({"format": "emulate model", "format_version": 2, "contents": {"runs": entry}})
    with zipfile.ZipFile(tmp_path / "model.emu", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", document + " " * 50_000_000 * (case == "document"))
        archive.writestr("0.npy", array)
    load = emulate.load
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="too much for a model file"):
            load(tmp_path / "model.emu")
        assert tracemalloc.get_traced_memory()[1] < 25e6
    finally:
        tracemalloc.stop()

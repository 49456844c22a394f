import json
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
        (lambda text: text.replace('"OutputTransform"', '"os.system"'), "damaged"),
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

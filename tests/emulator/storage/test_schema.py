"""The format is pinned by the committed files in fixtures/, which make_fixtures.py writes."""

import importlib
import json
import pkgutil
import runpy
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import emulate
from emulate import gp
from emulate.emulator.storage import archive
from emulate.emulator.storage.migrations import FORMAT_VERSION, migrated
from emulate.emulator.storage.schema import SCHEMA, TAGS, attributes
from emulate.gp.hyperparameters.parameters import Node

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

FIXTURES = Path(__file__).with_name("fixtures")
SCRIPT = runpy.run_path(str(Path(__file__).with_name("make_fixtures.py")))
# These and their subclasses exist only while a model is fitted, sampled or solved, and nothing that is saved holds one.
NEVER_STORED = {
    "GradientEnhanced",
    "Candidate",
    "LearnedBoxCox",
    "Whitened",
    "Approximation",
    "ConjugateGradients",
    "_Conditionals",
}
ABSTRACT = {gp.Formula}  # other base classes are known by having subclasses in the package


def built_in_subclasses(kind):
    children = [child for child in kind.__subclasses__() if child.__module__.startswith("emulate.")]
    return {*children}.union(*map(built_in_subclasses, children))


def stored_nodes(path):
    """The tag and field names of each node in a file, once it is migrated."""
    with zipfile.ZipFile(path) as file:
        document = migrated(json.loads(file.read("model.json")))
    entries = []
    json.loads(json.dumps(document), object_hook=lambda entry: entries.append(entry) or entry)
    return [(entry["tag"], list(entry["fields"])) for entry in entries if entry.get("type") == "node"]


def test_every_storable_class_has_a_tag():
    for module in pkgutil.walk_packages(emulate.__path__, "emulate."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    concrete = {kind for kind in built_in_subclasses(Node) - ABSTRACT if not built_in_subclasses(kind)}
    storable = {kind for kind in concrete if not NEVER_STORED & {base.__name__ for base in kind.__mro__}}
    assert storable - set(TAGS) == set()
    assert len(TAGS) == len(SCHEMA)


@pytest.mark.parametrize("tag", SCHEMA)
def test_the_schema_names_every_field(tag):
    assert sorted(attributes(tag).values()) == sorted(field.name for field in fields(SCHEMA[tag][0]))


def test_every_tag_and_field_is_in_a_committed_file():
    paths = [*FIXTURES.glob("*/*.emu"), *FIXTURES.glob("*/*.zip")]
    found = {(tag, name) for path in paths for tag, names in stored_nodes(path) for name in [None, *names]}
    assert found == {(tag, name) for tag in SCHEMA for name in [None, *attributes(tag)]}


def test_every_format_version_has_files_and_the_present_one_has_every_kind():
    assert {path.parent.name for path in FIXTURES.glob("*/*.emu")} == {f"format_{v + 1}" for v in range(FORMAT_VERSION)}
    assert {path.stem for path in FIXTURES.glob(f"format_{FORMAT_VERSION}/*.emu")} == set(SCRIPT["MODELS"])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.emu")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_committed_file_gives_the_answers_that_it_gave_and_can_be_saved_again(path, tmp_path):
    then = json.loads(path.with_suffix(".json").read_text())
    model, points = emulate.load(path, SCRIPT["CODE"]), pd.DataFrame(then["points"])
    now = {key: np.asarray(value) for key, value in SCRIPT["answers"](model, points).items()}
    if "probability" in then:
        assert_allclose(now["probability"], then["probability"], atol=1e-3)
    else:
        sd = np.array(then["sd"])
        assert np.all(np.abs(now["mean"] - then["mean"]) <= 0.02 * sd + 1e-6 * np.std(then["mean"]))
        assert_allclose(now["sd"], sd, rtol=0.02)
        assert_allclose(now["failure_probability"], then["failure_probability"], atol=1e-3)
    model.save(tmp_path / "again.emu")
    for key, value in SCRIPT["answers"](emulate.load(tmp_path / "again.emu", SCRIPT["CODE"]), points).items():
        assert_array_equal(value, now[key])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/likelihoods.zip")))
def test_committed_likelihoods_come_back(path):
    assert repr(list(archive.read(path, [])["likelihoods"])) == repr(SCRIPT["likelihoods"]())


@pytest.mark.parametrize("name", ["guide", "field", "toolbox_kernel"])
def test_a_file_of_format_1_can_be_fitted_again(name):
    emulator = emulate.load(FIXTURES / "format_1" / f"{name}.emu")
    runs, refitted = emulator.runs, emulator.without([0])
    assert_allclose(np.ravel(refitted.mean(runs.x[1:])), np.ravel(runs.y[1:]), atol=1e-3)

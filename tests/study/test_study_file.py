import re
import sys

import pandas as pd
import pytest

import designs
from emulate.study.example import write_example
from emulate.study.simulators.simulator import program
from emulate.study.study_file import read_study
from emulate.study.tables import write_table
from emulate_support.errors import InputError

GOOD = '[inputs]\nradius = [1, 2]\n[outputs]\nflow = {accuracy = 1}\n[simulator]\ncommand = "echo {radius}"\n'


def test_the_example_is_valid_with_and_without_its_comments(tmp_path):
    write_example(path := tmp_path / "study.toml")
    study = read_study(path)
    assert (study.space.names, study.accuracy) == (["radius", "permeability", "casing"], {"flow": 0.5})
    (tmp_path / "model.py").touch()
    assert study.runner().store.folder == tmp_path / "study.runs"
    with pytest.raises(InputError, match="exists already"):
        write_example(path)

    path.write_text(re.sub(r"^# (?!function)(\w+ = )", r"\1", path.read_text(), flags=re.MULTILINE))
    space = read_study(path).space
    assert [item.kind for item in space.inputs[2:]] == [
        "category",
        "integer",
        "ordinal",
        "fixed",
        "continuous",
        "continuous",
        "fixed",
    ]
    points = space.sample(200)
    assert points["head"].mean() == pytest.approx(1000, abs=8)
    assert points[points.casing == "pvc"].radius.max() < 0.1 < points.radius.max()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[simulator]", "[simulater]", "no key 'simulater'. Did you mean 'simulator'"),
        ("command", "comand", "simulator: there is no key 'comand'. Did you mean 'command'"),
        ("accuracy", "acuracy", "outputs.flow: there is no key 'acuracy'. Did you mean 'accuracy'"),
        ("= 1}", '= "1"}', "outputs.flow.accuracy: Input should be a valid number"),
        ("accuracy = 1", "pattern = 'x'", "outputs.flow: the pattern needs one pair"),
        ("[1, 2]", "[2, 1]", "inputs.radius: the bounds are reversed"),
        ("[1, 2]", "[0,5, 2]", "inputs.radius: a range has two numbers"),
        ("[1, 2]", '"1 to 2"', "inputs.radius: '1 to 2' is text"),
        ("[1, 2]", "{lg = [1, 2]}", "inputs.radius: there is no key 'lg'. Did you mean 'log'"),
        ("[1, 2]", '{distribution = "norm", mean = 1}', "inputs.radius: the parameters of norm"),
        ("[1, 2]", "[1, 2", "not valid TOML.*line 3"),
        ("[inputs]\nradius = [1, 2]\n", "", r"\[inputs\] is missing"),
        ("[outputs]", '[study]\nconstraint = "r < 1"\n[outputs]', "study.constraint: name 'r'"),
        ("[outputs]", '[study]\nconstraint = "radius = 1"\n[outputs]', "compares no inputs"),
        ("[outputs]", '[study]\nconstraint = "max(radius, 1) < 2"\n[outputs]', 'study.constraint: "max"'),
        ("accuracy = 1", "take = 'first'", "outputs.flow.take: .*'last', 'max', 'min' or 'mean'"),
        ("accuracy = 1", "bounds = [1, 0]", "outputs.flow.bounds: give two numbers, the lower one first"),
        ("accuracy = 1", "bounds = [0]", r"\[0, inf\]"),
        ("accuracy = 1", "encoding = 'klingon'", "outputs.flow: there is no encoding"),
        ("[1, 2]", "{range = [1, 2], unit = 3}", "inputs.radius: a unit is text"),
        ('{radius}"\n', '{radius}"\ntemplate = "case"\n[study]\nfolder = "case/runs"', "inside the template"),
        ("{radius}", "{raduis}", "Did you mean {radius}"),
        ("{radius}", "{radius} > out", "not run by a shell"),
        ("command", 'template = "absent.txt"\ncommand', "absent.txt"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (tmp_path / "case").mkdir()
    (path := tmp_path / "study.toml").write_text(GOOD.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_study(path).runner()


def test_a_deck_can_be_tried_once_but_no_runs_differ_in_an_input_that_it_never_gets(tmp_path):
    (path := tmp_path / "study.toml").write_text(GOOD.replace("{radius}", "1"))
    runner = read_study(path).runner(workers=1)
    with pytest.raises(InputError, match="never given radius"):
        runner(pd.DataFrame({"radius": [1.2, 1.4]}))
    assert runner(pd.DataFrame({"radius": [1.2]})).flow.tolist() == [1]
    with pytest.raises(InputError, match="never given radius"):
        runner(pd.DataFrame({"radius": [1.4]}))
    assert len(runner.collect()) == 1


def test_a_caret_in_a_constraint_is_a_power(tmp_path):
    (path := tmp_path / "study.toml").write_text(
        "[inputs]\na = [-2, 2]\nlaw = ['x^2', 'x']\n[study]\nconstraint = \"-a^2 + 1 > 0 or law == 'x^2'\"\n"
    )
    points = pd.DataFrame({"a": [0.5, -1.5, 1.5], "law": ["x", "x", "x^2"]})
    assert read_study(path).space.feasible(points).tolist() == [True, False, True]


def test_every_kind_of_input_reaches_a_function_through_a_design_file(tmp_path):
    (tmp_path / "model.py").write_text(
        "def simulate(x, n, grade, cooled, depth):\n"
        "    assert (type(x), type(n), type(grade), type(cooled), depth) == (float, int, str, bool, 'deep')\n"
        "    return {'y': x * n + cooled, 'curve': [len(grade), 2]}\n"
    )
    (tmp_path / "study.toml").write_text(
        "[inputs]\nx = [0, 1]\nn = {integer = [1, 9]}\ngrade = ['304', '316L']\ncooled = [true, false]\n"
        "depth = 'deep'\n[outputs]\ny = {}\ncurve = {}\n[simulator]\nfunction = 'model.py:simulate'\n"
    )
    study = read_study(tmp_path / "study.toml")
    design = designs.latin_hypercube(study.space, 4)
    write_table(design, tmp_path / "design.csv")
    runs = study.runner(workers=1)(study.read_design(tmp_path / "design.csv"))
    assert runs["y"].tolist() == (design.x * design.n + design.cooled).tolist()
    assert runs["curve_0"].tolist() == design.grade.str.len().tolist()


def test_the_python_placeholder_is_this_python_in_a_command_and_stays_in_a_template(tmp_path):
    (tmp_path / "job.txt").write_text("${python} {x}")
    simulator = program("{python} -c pass", templates=["job.txt"], home=tmp_path)
    assert simulator.prepare(tmp_path / "1", 1, {"x": 2}) == [sys.executable, "-c", "pass"]
    assert (tmp_path / "1/job.txt").read_text() == "${python} 2"


def test_a_missing_script_is_refused_before_any_run(tmp_path):
    with pytest.raises(InputError, match=r"model\.py is not in"):
        program("python model.py {x}", home=tmp_path)
    (tmp_path / "model.py.template").write_text("print({x})")
    assert program("python model.py", templates=["model.py.template"], home=tmp_path).command[1] == "model.py"
    assert program("mesher out.py {x}", home=tmp_path).command[1] == "out.py"

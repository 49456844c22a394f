import pytest

from emulate.study.simulators import function, program
from emulate_support.errors import InputError


@pytest.fixture
def home(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / "study" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "study" / name).write_text(text)
        return tmp_path / "study"

    return write


@pytest.mark.parametrize(
    ("command", "used", "unused"),
    [
        (
            "{python} model.py",
            {
                "model.py": '"""See notes.txt."""\nimport physics\nfrom lib.heat import (\n flux)\nplot  # runs.csv',
                "physics.py": "from scipy import optimize\nopen(HERE / 'data' / 'steel grades.csv')",
                "data/steel grades.csv": "",
                "lib/__init__.py": "",
                "lib/heat/__init__.py": "",
                "lib/heat/flux.py": "from . import walls",
                "lib/heat/walls.py": "",
            },
            ["notes.txt", "plot.py", "optimize.py", "runs.csv", "data/other.csv", "lib/heat/old.py"],
        ),
        (
            "/bin/sh model.sh {study}",
            {
                "model.sh": '# as in old.sh\n. "$1/lib/common.sh"; "$1/solver" $1/mesh_$SIZE.dat; python -m post',
                "lib/common.sh": "cat $1/meshes/$KIND.msh  # not other.sh",
                "meshes/fine.msh": "",
                "mesh_3.dat": "",
                "solver": "",
                "post.py": "",
            },
            ["old.sh", "lib/other.sh", "results.dat", "top.msh"],
        ),
        ('matlab -batch "simulate(1)"', {"simulate.m": "y = drag(x)\n% lift(x)", "drag.m": ""}, ["lift.m"]),
        (
            "solver {study}/main.inp --tables={study}/tables",
            {"main.inp": "*INCLUDE, INPUT=steel.inp", "steel.inp": "", "tables/a": "", "tables/deep/b": ""},
            ["other.inp"],
        ),
        ("abaqus python post.py", {"post.py": "import odb\nprint 'Python 2'", "odb.py": ""}, ["plot.py"]),
    ],
    ids=["python", "shell", "matlab", "data", "python 2"],
)
def test_the_files_that_are_mentioned_and_no_others(home, command, used, unused):
    assert set(program(command, home=home(used | dict.fromkeys(unused, ""))).files()) == set(used)


def test_a_template_mentions_files_but_a_run_s_own_are_not_the_study_s(home):
    files = {"deck.template": "include {study}/mesh.dat\nwrite out.txt from deck", "mesh.dat": "", "out.txt": ""}
    simulator = program("solver deck", templates=["deck.template"], home=home(files | {"deck": ""}))
    assert set(simulator.files(["out.txt"])) == {"mesh.dat"}


def test_what_a_module_does_as_a_script_is_no_part_of_its_function(home):
    text = "def f(a): return open('k.csv')\nif __name__ == '__main__':\n    save('runs.csv')"
    folder = home({"model.py": text, "k.csv": "", "runs.csv": ""})
    assert set(function("model.py:f", home=folder).files()) == {"model.py", "k.csv"}


def test_code_outside_the_study(home, tmp_path, monkeypatch):
    shared = {"../common/laws.py": "", "../src/my_solver/__init__.py": "", "../src/my_solver/core.py": "import numpy"}
    folder = home({"model.py": "sys.path.append('../common')\nimport laws, my_solver.core", **shared})
    monkeypatch.syspath_prepend(tmp_path / "src")
    assert set(program("python model.py", home=folder).files()) == {"model.py", "laws.py", "__init__.py", "core.py"}
    assert set(function("my_solver.core:f", home=folder).files()) == {"__init__.py", "core.py"}


def test_watch_and_unwatched(home):
    folder = home({"model.sh": "cat status.txt", "status.txt": "", "tables/a.csv": ""})
    simulator = program("sh model.sh", home=folder)
    assert set(simulator.watching(["tables/*.csv"], ["*.txt"]).files()) == {"model.sh", "tables/a.csv"}
    with pytest.raises(InputError, match=r"no file table\.csv"):
        simulator.watching(["table.csv"])


def test_a_link_to_its_own_folder_and_stored_runs_lead_nowhere(home):
    folder = home({"model.sh": "cat loop/loop/a old/1/a", "a": "", "old/locks/plan.lock": "", "old/1/a": ""})
    (folder / "loop").symlink_to(folder)
    assert set(program("sh model.sh", home=folder).files()) == {"model.sh", "a"}

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import designs
import emulate
from emulate.analysis.simulating import simulate
from emulate.study.runner import Runner, SimulatorChanged
from emulate.study.simulators import Output, program, templates
from emulate.study.simulators.placeholders import fill, in_braces
from emulate.study.simulators.rounding import Rounding
from emulate_support.errors import InputError

UNIT = designs.Space({"a": (0.0, 1.0)})


def write(home, files):
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def runner_of(home, command, names, space=UNIT, outputs="y"):
    return Runner(program(command, templates=names, home=home), space, outputs, home / "runs", workers=1)


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("[{a:8.5f}][{a:10.3e}][{n:4d}][{run:03d}]", "[ 0.12346][ 1.235e-01][  12][007]"),
        ("[{kind:<6}][{kind:>5s}][{on}][{on:d}]", "[pvc   ][  pvc][true][1]"),
        ("{{a:.2f}} {other:.2f} {a: 1} ${a:-3} {a*2}", "{0.12} {other:.2f} {a: 1} ${a:-3} {a*2}"),
    ],
)
def test_formats(text, filled):
    assert fill(text.encode(), {"a": 0.1234567, "n": 12, "run": 7, "kind": "pvc", "on": True}).decode() == filled


def test_the_value_that_was_written_is_the_one_recorded_and_is_run_once(tmp_path):
    write(tmp_path, {"deck": "y = {a:8.5f}\nz = {a}\n"})
    runner = runner_of(tmp_path, "cat deck", ["deck"], outputs=["y", "z"])
    runs = runner(pd.DataFrame({"a": [0.123456789]}))
    assert runs.iloc[0][["a", "y", "z"]].tolist() == [0.12346] * 3
    assert runner(runs[["a"]]).equals(runs)
    assert len(runner.collect()) == 1


def test_an_analysis_learns_from_the_values_that_were_written(tmp_path):
    x = pd.DataFrame({"a": np.linspace(0, 1, 6)})
    emulator = emulate.fit(x, pd.DataFrame({"y": np.sin(x.a)}), kernel="matern52")
    inputs, outputs = simulate(emulator, runner_of(tmp_path, "echo {a:.2f}", []), pd.DataFrame({"a": [0.3333]}))
    assert (inputs.a.tolist(), outputs.y.tolist()) == ([0.33], [0.33])


@given(
    value=st.floats(1.0004, 98.7654),
    specs=st.lists(st.sampled_from([".1f", "9.4f", ".2e", ".5g", "+.3f"]), min_size=1, max_size=3),
)
def test_rounded_values_are_near_in_range_and_read_back_exactly(value, specs):
    text = " ".join(f"{{a:{spec}}}" for spec in specs).encode()
    rounding = Rounding(designs.Space({"a": (1.0004, 98.7654)}), in_braces(text))
    points = rounding(pd.DataFrame({"a": [value]}))
    [rounded] = points.a.tolist()
    assert 1.0004 <= rounded <= 98.7654
    assert abs(rounded - value) <= 0.1 + 1e-9
    assert set(map(float, fill(text, {"a": rounded}).split())) == {rounded}
    assert rounding(points).equals(points)


def test_rounding_keeps_a_point_within_its_constraint():
    space = designs.Space({"a": (0.0, 1.0), "b": (0.0, 1.0)}, lambda x: x.a < x.b)
    points = space.sample(500)
    assert (points.a.round(1) >= points.b.round(1)).any()
    rounded = Rounding(space, {"a:.1f", "b:.1f"})(points)
    assert (rounded.a < rounded.b).all()
    assert (rounded - points).abs().max(axis=None) < 0.1


@pytest.mark.parametrize(
    ("placeholder", "item", "message"),
    [
        ("{a:8.5f}", (0.0, 200.0), "room for 8 characters, but 100.00000 needs 9"),
        ("{a:7.5f}", (-1.0, 1.0), "room for 7"),
        ("{a:<4}", ["pvc", "steel"], "steel needs 5"),
        ("{a:8.5f}", designs.LogRange(1e-7, 1e-3), "too few digits"),
        ("{a:.2f}", designs.Ordinal([0.125, 0.25]), "too few digits"),
        ("{a:.2e}", designs.Integer(1000, 5000), "too few digits"),
        ("{a:.2s}", ["pvc", "steel"], "too few digits"),
        ("{a:5d}", (0.0, 1.0), "cannot write"),
        ("{a:F8.5}", (0.0, 1.0), "no usable format"),
        ("{a} {a:%8.5f}", (0.0, 1.0), "no usable format"),
        ("{aa:8.5f}", (0.0, 1.0), "never given a"),
    ],
)
def test_a_format_that_does_not_suit_is_refused_before_any_run(tmp_path, placeholder, item, message):
    space = designs.Space({"a": item})
    with pytest.raises(InputError, match=message):
        runner_of(tmp_path, f"echo {placeholder}", [], space)(space.sample(2))
    assert not (tmp_path / "runs/1").exists()


def test_a_misspelt_name_with_a_format_is_corrected(tmp_path):
    with pytest.raises(InputError, match=r"Did you mean \{radius:8.5f\}"):
        runner_of(tmp_path, "echo {raduis:8.5f}", [], designs.Space({"radius": (0.0, 1.0)}))


@pytest.mark.parametrize(("name", "prefix"), [("case", "case/"), ("case/", "case/"), ("case/*", "")])
def test_a_case_folder_is_copied_whole(tmp_path, name, prefix):
    script = '#!/bin/sh\ncd "$(dirname "$0")" && cat system/settings > results/y && cat results/y\n'
    mesh = b"\0\1{a}\xff"
    write(tmp_path, {"case/Allrun": script, "case/system/settings.template": "y = {a}\n", "meshes/points": mesh})
    write(tmp_path, {"case/.git/HEAD": "", "case/system/settings~": "", "Allrun": "not this one"})
    (tmp_path / "case/Allrun").chmod(0o755)
    (tmp_path / "case/results").mkdir()
    (tmp_path / "case/mesh").symlink_to("../meshes")
    runs = runner_of(tmp_path, f"./{prefix}Allrun", [name])(pd.DataFrame({"a": [0.25]}))
    assert runs.y.tolist() == [0.25]
    copy = tmp_path / "runs/1" / prefix
    assert (copy / "mesh/points").read_bytes() == mesh
    assert not any([(copy / "mesh").is_symlink(), (copy / ".git").exists(), *(tmp_path / "case/results").iterdir()])


def test_any_change_in_a_case_folder_is_another_simulator(tmp_path):
    write(tmp_path, {"case/deck": "y = {a}", "case/deep/mesh": "1"})
    design = pd.DataFrame({"a": [0.25]})
    runner_of(tmp_path, "cat case/deck", ["case"])(design)
    write(tmp_path, {"case/.deck.swp": "open in an editor"})
    runner_of(tmp_path, "cat case/deck", ["case"])(design)
    write(tmp_path, {"case/deep/mesh": "2"})
    with pytest.raises(SimulatorChanged):
        runner_of(tmp_path, "cat case/deck", ["case"])(design)


def test_a_large_file_is_read_for_each_run_and_must_not_change(tmp_path, monkeypatch):
    monkeypatch.setattr(templates, "_MOST_BYTES_KEPT", 3)
    write(tmp_path, {"mesh": "size {a}"})
    template = templates.Template.of(tmp_path / "mesh")
    template.write(tmp_path / "copy", {"a": 2})
    assert (template.content, (tmp_path / "copy").read_text()) == (None, "size 2")
    write(tmp_path, {"mesh": "SIZE {a}"})
    with pytest.raises(InputError, match="has changed since the runs began"):
        template.write(tmp_path / "copy", {"a": 2})


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_template_keeps_its_encoding_and_line_ends(tmp_path, encoding):
    write(tmp_path, {"deck": "Länge {a:.1f}\r\n".encode(encoding)})
    templates.Template.of(tmp_path / "deck").write(tmp_path / "copy", {"a": 2.0})
    assert (tmp_path / "copy").read_bytes() == "Länge 2.0\r\n".encode(encoding)


def test_results_left_in_a_case_folder_are_never_taken_for_a_run(tmp_path):
    write(tmp_path, {"case/deck": "{a}", "case/post/forces.dat": "y = 1"})
    with pytest.raises(InputError, match="could report its old values"):
        runner_of(tmp_path, "true", ["case"], outputs={"y": Output(file="./case/post/forces.dat")})


def test_folders_that_cannot_be_copied_are_refused(tmp_path):
    write(tmp_path, {"case/deck": "{a}", "both/U": "", "both/U.template": ""})
    (tmp_path / "case/again").symlink_to(".")
    for name, message in {
        ".": "holds the study",
        "*": "holds the study",
        "case": "leads back",
        "both": "overw",
    }.items():
        with pytest.raises(InputError, match=message):
            program("true", templates=[name], home=tmp_path)

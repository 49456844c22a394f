import numpy as np
import pandas as pd
import pytest

from emulate.study.simulators.outputs import Output, read_outputs
from emulate_support.errors import InputError


def read(tmp_path, text, **outputs):
    (tmp_path / "stdout.log").write_text(text)
    return read_outputs(tmp_path, outputs)


@pytest.mark.parametrize(
    "text",
    [
        '{\n"b": -2e3, "a": 1.5}',
        'starting\n{"a": 1.5, "b": -2000}\nbye\n',
        "[1.5, -2000]",
        "a = 9\nalpha = 7\n a = 1.5 m\nb: -2.0D+03\n",
        "1.5 -2000\n",
        "b,a\n-2000,1.5\n",
        "Results\na   b\n1.5 -2000\n",
    ],
)
def test_outputs_are_found_by_name(tmp_path, text):
    assert read(tmp_path, text, a=Output(), b=Output()) == ({"a": 1.5, "b": -2000}, None)


def test_patterns_keys_and_curves(tmp_path):
    assert read(tmp_path, "Peak 1\nPeak 2\n", y=Output(pattern=r"^Peak (\S+)"))[0] == {"y": 2}
    assert read(tmp_path, '{"sum": {"v": [3, 4]}}', y=Output(key="sum.v"))[0] == {"y_0": 3, "y_1": 4}
    assert read(tmp_path, "t,y\n0,3\n0.5,4\n", y=Output(along="t"))[0] == {"y_0": 3, "y_0.5": 4}


@pytest.mark.parametrize(
    ("text", "output", "reason"),
    [
        ("", Output(), "does not mention 'y'"),
        ("y = NaN", Output(), "not a finite number"),
        ("y = 1,234", Output(), "not a finite number"),
        ('{"y": null}', Output(), "not a finite number"),
        ('{"yy": 1}', Output(), "Did you mean 'yy'"),
        ("y\n1\n2\n", Output(), "it has 2 rows"),
        ("1", Output(file="out.csv"), "no such file"),
        ("1", Output(pattern="y=(.*)"), "nothing matches"),
    ],
)
def test_what_cannot_be_read_has_a_reason(tmp_path, text, output, reason):
    values, failure = read(tmp_path, text, y=output)
    assert values == {}
    assert reason in failure


def test_runs_cannot_share_an_output_file():
    with pytest.raises(InputError, match="inside the run's folder"):
        Output(file="../out.csv")


HISTORY = [3.0, -8.0, 7.0, 2.0]
HISTORIES = {
    "table": "# Forces\n# Time\ty\n" + "".join(f"{t}\t{y}\n" for t, y in enumerate(HISTORY)),
    "lines": "".join(f"solving\n  y = {y}\n" for y in HISTORY),
    "list": f'{{"y": {HISTORY}}}',
    "lines of JSON": "".join(f'solving\n{{"y": {y}}}\n' for y in HISTORY),
    "pattern": "".join(f"drag is {y}\r\n" for y in HISTORY),
}


@pytest.mark.parametrize(("take", "value"), [("last", 2), ("max", 7), ("min", -8), ("mean", 1)])
@pytest.mark.parametrize("form", HISTORIES)
def test_one_number_is_taken_from_a_history(tmp_path, form, take, value):
    output = Output(take=take, pattern=r"drag is (\S+)$" if form == "pattern" else None)
    assert read(tmp_path, HISTORIES[form], y=output) == ({"y": value}, None)


@pytest.mark.parametrize(("name", "along"), [("Time (s)", None), ("t", None), ("height", "height")])
def test_a_mean_is_not_drawn_to_where_the_steps_are_small(tmp_path, name, along):
    times = np.linspace(0, 1, 200) ** 4 * np.pi
    text = pd.DataFrame({name: times, "y": np.sin(times)}).to_csv(index=False)
    assert read(tmp_path, text, y=Output(take="mean", along=along))[0]["y"] == pytest.approx(2 / np.pi, rel=1e-3)


def test_a_temperature_is_no_time(tmp_path):
    assert read(tmp_path, "T,y\n1,1\n2,2\n9,6\n", y=Output(take="mean"))[0] == {"y": 3}


@pytest.mark.parametrize(
    ("text", "take", "reason"),
    [
        ("t,y\n1,2\n2,nan\n3,1\n", "max", "not a finite number"),
        ("t,y\n1,2\n2,nan\n", "last", "not a finite number"),
        ("t,y\n1,2\n2,3\n3", "last", "row 4 has 1 values"),
        ("t,y\n1,2\n2,3\n1,4\n", "mean", "does not run one way"),
        ('{"y": []}', "min", "empty list"),
        ("t,y\n1,2\n2,3\n", None, 'add take = "last"'),
    ],
)
def test_a_broken_history_gives_no_number(tmp_path, text, take, reason):
    values, failure = read(tmp_path, text, y=Output(take=take))
    assert values == {}
    assert reason in failure


def test_a_part_of_a_vector_is_found_by_the_name_that_the_table_gives_it(tmp_path):
    text = "# Time  force(pressure viscous)\n1 ((1 2 3) (4 5 6))\n2 ((7 8 9) (10 11 12))\n"
    assert read(tmp_path, text, y=Output(key="force_viscous_y", take="last"))[0] == {"y": 11}


@pytest.mark.parametrize(
    ("saved", "given"),
    [("utf-8-sig", None), ("utf-16", None), ("utf-32", None), ("cp1252", None), ("cp850", "cp850")],
)
def test_output_files_in_any_encoding(tmp_path, saved, given):
    (tmp_path / "out").write_bytes("Länge = 1.5\r\n".encode(saved))
    assert read_outputs(tmp_path, {"Länge": Output("out", encoding=given)}) == ({"Länge": 1.5}, None)


def test_a_stray_byte_in_a_log_does_no_harm(tmp_path):
    (tmp_path / "out").write_bytes(b"\xe9\n" + "Δp = 1.5\ny = 2\n".encode())
    outputs = {"Δp": Output("out", encoding="utf-8"), "y": Output("out")}
    assert read_outputs(tmp_path, outputs) == ({"Δp": 1.5, "y": 2}, None)


def test_utf16_without_its_mark_asks_for_the_encoding(tmp_path):
    (tmp_path / "out").write_bytes("y = 1.5\n".encode("utf-16-le"))
    assert 'encoding = "utf-16"' in read_outputs(tmp_path, {"y": Output("out")})[1]
    assert read_outputs(tmp_path, {"y": Output("out", encoding="utf-16")})[0] == {"y": 1.5}


def test_outputs_in_a_file_of_arrays(tmp_path):
    np.savez(tmp_path / "out.npz", t=[0, 0.5], v=[3.0, 4.0])
    outputs = {"v": Output("out.npz", along="t"), "top": Output("out.npz", key="v", take="max")}
    assert read_outputs(tmp_path, outputs) == ({"v_0": 3, "v_0.5": 4, "top": 4}, None)
    assert "no such file" in read_outputs(tmp_path, {"v": Output("other.npz")})[1]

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

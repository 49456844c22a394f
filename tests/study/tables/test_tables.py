import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emulate.study.tables import formats, writing
from emulate.study.tables.cells import escape
from emulate.study.tables.reading import parse_table, read_table
from emulate.study.tables.writing import write_table
from emulate_support.errors import InputError

CLEAN = "run,radius,casing,flow\n1,0.05,steel,1234.5\n2,0.125,pvc,-7.25\n4,0.5,steel,1000.0\n"
EXPECTED = {"run": [1, 2, 4], "radius": [0.05, 0.125, 0.5], "casing": ["steel", "pvc", "steel"]}
EXPECTED["flow"] = [1234.5, -7.25, 1000.0]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": "  " + CLEAN.replace(",", "    ").replace("\n", "\n  "),
    "numpy header": "# made by model\n# " + CLEAN.replace(",", " "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "old line ends": CLEAN.replace("\n", "\r"),
    "title": "Borehole runs, second try\n\n" + CLEAN,
    "padded details": "Runs,3,,\nExported,today,,\n,,,\n" + CLEAN,
    "group names": "id,inputs,inputs,outputs\n" + CLEAN,
    "units": f"{HEADER}\n-,m,,m3/yr\n{BODY}",
    "bracketed units": f"{HEADER}\n[-],[furlong],[-],[kg]\n{BODY}",
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "fortran": CLEAN.replace("1000.0", "1.0D+03").replace("0.05", "0.5-001"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "row commented out": CLEAN.replace("4,0.5", "# 3,0.2,pvc,8\n4,0.5"),
    "repeated header": CLEAN.replace("4,0.5", f"{HEADER}\n4,0.5"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_files_as_people_save_them(text):
    assert parse_table(text).to_dict("list") == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes("Länge µm,T °C\n1.5,20\n2.5,30\n".encode(encoding))
    assert read_table(tmp_path / "t.csv").to_dict("list") == {"Länge µm": [1.5, 2.5], "T °C": [20, 30]}


def test_another_code_page_gives_the_numbers_and_once_named_the_letters_too(tmp_path):
    (tmp_path / "t.csv").write_bytes("温度、外,y\n1.5,20\n2.5,30\n".encode("shift_jis"))
    assert read_table(tmp_path / "t.csv").to_numpy().tolist() == [[1.5, 20], [2.5, 30]]
    assert list(read_table(tmp_path / "t.csv", encoding="shift_jis")) == ["温度、外", "y"]


@pytest.mark.parametrize(
    ("saved", "given", "message"),
    [
        ("cp1252", "utf-8", "it is not utf-8 text"),
        ("utf-8", "klingon", "there is no encoding 'klingon'"),
        ("utf-8", "hex", "there is no encoding 'hex'"),
        ("utf-8", "utf-16", "read as utf-16"),
        ("utf-16", "cp1252", "Try --encoding utf-16"),
        ("utf-16-le", None, "Try --encoding utf-16"),
    ],
)
def test_a_wrong_encoding_is_named(tmp_path, saved, given, message):
    (tmp_path / "t.csv").write_bytes("Länge,flow\n1.5,20\n2.5,30\n".encode(saved))
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv", encoding=given)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.125", "oops"), "'radius' holds numbers, but row 3 has 'oops'"),
        (CLEAN.replace("0.05", "oops"), "row 2 has 'oops'"),
        (CLEAN.replace("0.125", "1_2"), "row 3 has '1_2'"),
        (CLEAN.replace("0.125", "0,125"), "row 3 has 5 values"),
        (CLEAN.replace(",-7.25", ""), "row 3 has 3 values"),
        (CLEAN.replace("pvc", '"pvc'), "row 3 cannot be split"),
        (CLEAN.replace("casing", "flow"), "two columns are called 'flow'"),
        (CLEAN + "Mean,0.2,,700\n", "row 5, 'Mean', looks like a summary"),
        (f"{HEADER}\nnumber,size,kind,rate\n{BODY}", "rows 1 and 2 both look like headers"),
        ("a;b\n1,234;2\n2,500;3\n", "could be 1234 or 1.234"),
        ("a;b\n1.234;2,5\n2.500;3,5\n", "could be 1234 or 1.234"),
        ("a,y\n1,fail\n2,fail\n3,4.5\n", "row 2 has 'fail'"),
        ("My test runs\nm g h\n1 2 3\n", "both look like headers"),
        (BODY, "name to every column"),
        (HEADER, "no rows of data"),
        ("", "empty"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_table(text)


def test_options_settle_what_is_doubtful():
    assert parse_table("a;b\n1,234;2\n2,500;3\n", decimal=",")["a"].tolist() == [1.234, 2.5]
    assert parse_table("a,b\n304,1\n316L,2\n", categories="a")["a"].tolist() == ["304", "316L"]
    assert parse_table("a,b\n1,crashed\n2,5\n", missing=["crashed"])["b"].isna().tolist() == [True, False]


def test_failed_runs_are_missing_but_none_can_be_a_category():
    table = parse_table("coat,y\nnone,#N/A\nzinc,NaN\nnone,2\nzinc,\nnone,#DIV/0!\nzinc,-nan(ind)\n")
    assert table["coat"].tolist() == ["none", "zinc"] * 3
    assert table["y"].dropna().to_dict() == {4: 2.0}


def test_rows_are_numbered_as_in_the_file():
    assert parse_table("Title\n\na,b\n1,2\n\n3,4\n").index.tolist() == [4, 6]


@pytest.mark.parametrize("header", ["run,a,1840,1841", "run,1839,1840,1841"])
def test_numbers_can_name_columns(header):
    assert list(parse_table(f"{header}\nx,1,2,3\ny,4,5,6\n")) == header.split(",")


def test_one_column():
    assert parse_table("solar constant\n1.5\n2\n").to_dict("list") == {"solar constant": [1.5, 2]}


def test_workbook(tmp_path):
    path = tmp_path / "t.xlsx"
    pd.DataFrame(EXPECTED).to_excel(path, index=False, startrow=2, startcol=1)
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"About": ["Borehole runs"]}).to_excel(book, sheet_name="notes", index=False)
    table = read_table(path)
    assert (table.to_dict("list"), table.index.tolist()) == (EXPECTED, [4, 5, 6])
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"a": [1]}).to_excel(book, sheet_name="other", index=False)
    with pytest.raises(InputError, match="several sheets"):
        read_table(path)
    assert read_table(path, sheet="other").to_dict("list") == {"a": [1]}


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv"])
def test_damaged_and_absent_files(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_size_limits(tmp_path, monkeypatch, limit, name):
    write_table(pd.DataFrame(EXPECTED), tmp_path / name)
    monkeypatch.setattr(formats, limit, 10)
    with pytest.raises(InputError, match="the limit is 10"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.parquet"])
@given(values=st.lists(st.floats(), min_size=1, max_size=20))
def test_floats_come_back_exactly(tmp_path_factory, name, values):
    path = tmp_path_factory.getbasetemp() / name
    write_table(pd.DataFrame({"y": values}, index=pd.RangeIndex(len(values), name="run")), path)
    table = read_table(path)
    assert list(table) == ["run", "y"]
    np.testing.assert_array_equal(table["y"], values)


def test_text_cannot_become_a_formula_and_comes_back(tmp_path, capsys):
    table = pd.DataFrame({"=name": ["=1+1", "@a", "-b", "'=c"], "y": [-1.5, 2, 3, 4]})
    write_table(table)
    written = capsys.readouterr().out
    assert written == "'=name,y\n'=1+1,-1.5\n'@a,2.0\n'-b,3.0\n''=c,4.0\n"
    assert parse_table(written).to_dict("list") == table.to_dict("list")


def test_a_carriage_return_cannot_start_a_row_with_a_formula(tmp_path):
    table = pd.DataFrame({"note": pd.Categorical(["a\r=1+1", "=b"]), "y": [0.1 + 0.2, np.nan]})
    write_table(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [["note", "y"], ["a\r=1+1", "0.30000000000000004"], ["'=b", ""]]


def test_single_precision_floats_come_back_exactly(tmp_path):
    values = np.array([0.1, 1e-30], dtype=np.float32)
    write_table(pd.DataFrame({"y": values}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv")["y"].tolist() == values.tolist()


def test_a_number_can_stand_for_a_missing_one():
    assert parse_table("a,b\n1,-999\n2,5\n", missing=["-999"])["b"].isna().tolist() == [True, False]


def test_only_ids_keep_their_zeros():
    table = parse_table("Case,angle,ID\n01,005,0.5\n02,010,1.10\n")
    assert table.to_dict("list") == {"Case": ["01", "02"], "angle": [5, 10], "ID": [0.5, 1.1]}


def test_a_control_character_cannot_shift_a_column():
    with pytest.raises(InputError, match="'b' holds a control character"):
        parse_table("a,b\n" + "1,2\n" * 9 + "3,4\x015\n")


@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv", "\t")])
def test_pandas_reads_what_is_written(tmp_path, monkeypatch, name, separator):
    monkeypatch.setattr(writing, "_CELLS_AT_ONCE", 12)
    table = pd.DataFrame(
        {
            "a, b": [1e-300, np.nan, -np.inf, 2.0, 1e22],
            "c": [np.nan, np.nan, 0.1, np.inf, -0.0],
            "note": ['say "NaN"', "x,y\tz", "two\nlines", None, "Infinity],["],
            "count": [1, 2, 3, 4, 2**62 + 1],
            "flag": [True, False, True, True, False],
            "d": np.arange(5) / 4,
        }
    )
    for part in (table, table[["c"]]):
        write_table(part, tmp_path / name)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / name, sep=separator), part)
    write_table(table[:0], tmp_path / name)
    assert list(pd.read_csv(tmp_path / name, sep=separator)) == list(table)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(), st.text('a1 ,;\t"\r\n=é')), min_size=1, max_size=5), st.sampled_from(",\t"))
def test_any_float_and_any_text_is_read_back_by_the_csv_module(rows, separator):
    file = io.BytesIO()
    writing._write_text(pd.DataFrame(rows, columns=["x", "note"]), file, separator)
    _, *back = csv.reader(io.StringIO(file.getvalue().decode(), newline=""), delimiter=separator)
    assert [repr(float(x or "nan")) for x, _ in back] == [repr(x) for x, _ in rows]
    assert [note for _, note in back] == [escape(note) for _, note in rows]

import pytest

from emulate.study.joining import curves_from_files, curves_from_long, join_tables
from emulate.study.tables.reading import parse_table
from emulate_support.errors import InputError

INPUTS = parse_table("run,a\n1,0.1\n2,0.2\n7,0.7\n")


def test_rows_are_paired_by_id_and_a_run_without_outputs_is_kept():
    joined = join_tables(INPUTS, parse_table("Run ID,a,y\n7.0,0.7,70\n1.0,0.1,10\n"))
    assert joined.fillna(-1).to_dict("list") == {"run": [1, 2, 7], "a": [0.1, 0.2, 0.7], "y": [10, -1, 70]}


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ("y,z\n1,1\n2,2\n7,7\n", "never paired by position"),
        ("run,y\n1,5\n9,6\n", "outputs but no inputs: 9"),
        ("run,y\n1,5\n1,6\n", "Rows 2 and 3 have the same id"),
        ("run,y\n1,5\n,6\n", "Row 3 has no id"),
        ("run,a,y\n1,0.2,5\n", "Run 1 has a = 0.1 among the inputs but 0.2"),
    ],
)
def test_tables_that_do_not_belong_together(outputs, message):
    with pytest.raises(InputError, match=message):
        join_tables(INPUTS, parse_table(outputs))


def test_long_table_in_any_order_with_a_truncated_run():
    long = parse_table("run,year,b,mass\n7,2001,3,71\n1,2000,1,10\n2,2000,2,20\n7,2000,3,70\n1,2001,1,11\n")
    curves = curves_from_long(long, "year")
    assert curves.incomplete == {2: "it has 1 of the 2 points, and none at year 2001"}
    joined = join_tables(INPUTS, curves.table).fillna(-1)
    assert joined[["b", "mass_2000", "mass_2001"]].to_numpy().tolist() == [[1, 10, 11], [2, 20, -1], [3, 70, 71]]


def test_curves_on_different_grids_are_interpolated_and_never_extrapolated():
    table = curves_from_long(parse_table("run,t,y\n1,0,1\n1,1,2\n2,0,1\n2,1.5,4\n"), "t").table.fillna(-1)
    assert table[["y_0", "y_0.5", "y_1", "y_1.5"]].to_numpy().tolist() == [[1, 1.5, 2, -1], [1, 2, 3, 4]]


@pytest.mark.parametrize("pattern", ["v2_run_{:03}.csv", "{}/out.csv"])
def test_a_file_per_run(tmp_path, pattern):
    paths = []
    for run, text in {7: "t,y\n0,7\n0.5,8\n", 1: "t,y\n0,1\n0.5,2\n", 2: "t,y\n0,1\n0.5"}.items():
        paths.append(tmp_path / pattern.format(run))
        paths[-1].parent.mkdir(exist_ok=True)
        paths[-1].write_text(text)
    curves = curves_from_files(paths)
    assert list(curves.incomplete) == [2]
    assert join_tables(INPUTS, curves.table)["y_0.5"].fillna(-1).tolist() == [2, -1, 8]


def test_a_repeated_id_labels_curves_though_it_could_be_a_diameter():
    table = parse_table("ID,time,mass\n21,1,5\n21,2,4\n25,1,7\n25,2,6\n")
    assert curves_from_long(table, "time").table["ID"].tolist() == [21, 25]

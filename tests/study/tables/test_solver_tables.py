"""Tables in the layouts that solvers write: comments above, names with spaces, and vectors in brackets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulate.study.tables.reading import parse_table, read_table
from emulate_support.errors import InputError

COMSOL = "% Model:              fin.mph\n% Date:               May 3 2026, 09:12\n% Table:              Sweep 1\n"
LONG = "Heat flux, x-component (W/m^2), Point: (0.1, 0)"
XYZ = [f"{name}_{axis}" for name in "UV" for axis in "xyz"]

# Each holds the numbers 1, 2, 3 and so on, row by row.
NAMES = {
    "comsol": (COMSOL + "% Time (s)     Mean T (K)\n1              2\n3              4\n", ["Time (s)", "Mean T (K)"]),
    "comsol, one row": (COMSOL + f"% x        {LONG}\n1          2\n", ["x", LONG]),
    "comsol, one column": (COMSOL + f"% {LONG}\n1\n2\n", [LONG]),
    "comsol, a long name": (COMSOL + f"% {LONG} fin count\n{'1':<{len(LONG) + 3}}2\n", [LONG, "fin count"]),
    "comsol, not aligned": (COMSOL + "% Top speed (m/s) Heat flux (W)\n1 2\n", ["Top speed (m/s)", "Heat flux (W)"]),
    "comsol csv": (
        f'% Model,fin.mph\n% Date,"May 3 2026, 09:12"\n% Table,Sweep\n% w (mm),"{LONG}"\n1,2\n3,4\n',
        ["w (mm)", LONG],
    ),
    "workbench": (
        "# \n# 5/3/2026 09:12:00\n# Parameters:\n# ,P1 - w [mm],P2 - Mass [kg]\n#\n# By reference.\nP1,P2\n1,2\n",
        ["P1", "P2"],
    ),
    "dakota": ("%eval_id     x1  obj_fn \n1   2   3 \n4   5   6 \n", ["eval_id", "x1", "obj_fn"]),
    "details": ("# Force coefficients\n# lRef : 1\n#\n# Time   \tCd\n1   \t2\n3   \t4\n", ["Time", "Cd"]),
    "vectors": ("# Time \tU \tV\n1 \t(2 3 4)\t(5 6 7)\n8 \t(9 10 11)\t(12 13 14)\n", ["Time", *XYZ]),
    "named parts": ("# Force\n# Time\t(U_x U_y U_z)\t(V_x V_y V_z)\n1\t(2 3 4)\t(5 6 7)\n", ["Time", *XYZ]),
    "parts without brackets": ("# Force\n# Time\tU_x U_y U_z\tV_x V_y V_z\n1\t2 3 4\t5 6 7\n", ["Time", *XYZ]),
    "nested": ("# CofR : (0 0 0)\n# Time f(U, V)\n1\t((2 3 4) (5 6 7))\n", ["Time", *(f"f_{name}" for name in XYZ)]),
    "tensor": ("# Time R\n1 (2 3 4 5 6 7)\n", ["Time", *(f"R_{part}" for part in range(1, 7))]),
    "function of a vector": ("# Time\tmean(U)\n1\t(2 3 4)\n", ["Time", "mean(U)_x", "mean(U)_y", "mean(U)_z"]),
    "probes": ("# Probe 0 (1 0 0)\n# Probe 1 (2 0 0)\n#  Probe  0  1\n#   Time\n  1  2  3\n", ["Time", "0", "1"]),
    "one probe": ("# Probe 0 (1 0 0)\n#  Probe  0\n#   Time\n  1  (2 3 4)\n", ["Time", "0_x", "0_y", "0_z"]),
    "aligned names": ("fin width (mm)   mass (kg)\n1                2\n", ["fin width (mm)", "mass (kg)"]),
    "commented units": ("# span load\n# [m] [kN]\n# ---- ----\n1 2\n", ["span", "load"]),
    "a date below the names": ("# a b c\n# made on 3 May 2026\n1 2 3\n", ["a", "b", "c"]),
    "a remark with a number": ("# a b\n# batch 2\n1 2\n", ["a", "b"]),
    "names like units": ("# made by model\n# in min Cd\n1 2 3\n", ["in", "min", "Cd"]),
    "a remark below the units": ("a b\n[m] [m]\n# two words\n1 2\n", ["a", "b"]),
    "a title above comments": ("Plates\n# ,P1 - w,P2 - t\n#\n# By reference\nP0,P1,P2\n1,2,3\n", ["P0", "P1", "P2"]),
    "first run commented out": ("# a,b,c\n# 0,9,failed\n1,2,3\n", ["a", "b", "c"]),
    "comments between rows": ("% title\n% a,b\n1,2\n% restart\n% a,b\n3,4\n", ["a", "b"]),
    "percentages": ("% solids,flow\n%,m3/h\n1,2\n3,4\n", ["% solids", "flow"]),
    "alloy": ("%C %Mn y\n1 2 3\n", ["%C", "%Mn", "y"]),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("text", "names"), NAMES.values(), ids=NAMES)
def test_solvers_layouts(text, names, line_end):
    table = parse_table(text.replace("\n", line_end))
    assert list(table) == names
    assert table.to_numpy().ravel().tolist() == list(range(1, table.size + 1))
    assert table.index[-1] == text.count("\n")


def test_words_and_missing_values_beside_vectors():
    table = parse_table("# Time\tfield\tat\n1\tmag(U)\t(1 -nan(ind) 3)\n2\tp\t(4 5 6)\n").fillna(0)
    assert table.to_numpy().tolist() == [[1, "mag(U)", 1, 0, 3], [2, "p", 4, 5, 6]]


def test_tabs_still_keep_an_empty_cell_and_thousands_whole():
    table = parse_table("# title\na\tb\tc\n1\t\t2\n3\t4\t1 234.5\n").fillna(0)
    assert table.to_numpy().tolist() == [[1, 0, 2], [3, 4, 1234.5]]


@pytest.mark.parametrize(
    "text",
    [
        COMSOL + "% Length unit:        m\n1   2\n3   4\n",
        COMSOL + "1\n2\n",
        COMSOL + "% top speed heat flux\n1 2\n3 4\n",
        "# Time U\n1 (1 2 3)\n2 (1 2 3)\n3 (1 2\n",
        "# Time U V\n1 (1 2 3) (4 5 6)\n2 (1 2 3) (4 5 6)\n3 (1 2) (3 4 5 6)\n",
        "# Time U V\n1 (1 2 3)\n",
        "# Runs\n# run a b c\nr1 crashed\n# note\nr2 1 2 3\nr3 4 5 6\n",
        "a b\n1 (5)\n2 (6.5)\n3 4.5\n",
        "a    b    y\n1         3\n2         4\n",
        "%eval_id x y\n1 2 3\n%eval_id y x\n2 3 4\n",
        "# Time Cd Cl\n1 2 3\n# Time Cl Cd\n2 3 4\n",
    ],
)
def test_a_layout_that_leaves_a_doubt_is_refused(text):
    with pytest.raises(InputError, match=r"row"):
        parse_table(text)


@given(
    names=st.lists(st.from_regex(r"[a-z]{5,9}( [a-z]{3,9}){0,3}( \(kg\))?", fullmatch=True), min_size=1, unique=True),
    sign=st.sampled_from("#%"),
    width=st.integers(15, 40),
    seed=st.integers(0, 99),
)
def test_aligned_columns_come_back(names, sign, width, seed):
    values = np.random.default_rng(seed).normal(size=(3, len(names))).round(6)
    heads = [f"{sign} {names[0]}", *names[1:]]
    widths = [max(width, len(head) + 1) for head in heads]
    lines = ["".join(f"{cell:<{w}}" for cell, w in zip(row, widths, strict=True)) for row in [heads, *values]]
    table = parse_table(COMSOL.replace("%", sign) + "\n".join(lines))
    assert (list(table), table.to_numpy().tolist()) == (names, values.tolist())


def test_hidden_sheets_are_not_offered_but_can_be_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for value, (name, state) in enumerate({"runs": "visible", "lists": "hidden", "addin": "veryHidden"}.items()):
            pd.DataFrame({"a": [value]}).to_excel(book, sheet_name=name, index=False)
            book.sheets[name].sheet_state = state
    assert (read_table(path).a.tolist(), read_table(path, sheet="lists").a.tolist()) == ([0], [1])
    with pytest.raises(InputError, match=r"The choices are 'runs'\.$"):
        read_table(path, sheet="zzz")

from pathlib import Path

import pandas as pd
import pytest

STUDY = """
[inputs]
"длина" = [0, 1]
[outputs]
"сила" = {}
[simulator]
command = ["echo", "{длина}"]
"""


@pytest.mark.parametrize(
    "line",
    [
        "fit runs.csv --outputs сила --kernel gaussian -o again.emu",
        "classify classes.csv --label вид --inputs длина -o classes.emu",
        "predict m.emu check.csv",
        "validate m.emu check.csv",
        "sensitivity m.emu --sample sample.csv",
        "uncertainty m.emu --sample sample.csv",
        "report m.emu check.csv --analyses uncertainty --sample sample.csv",
        "design study.toml --extend runs.csv -n 2 --effort low",
        "run study.toml check.csv --prepare",
        "next m.emu --pending check.csv -n 1",
        "match m.emu seen.csv --observation-sd 0.1 --samples 100",
        "calibrate m.emu seen.csv --observation-sd 0.1 --chains 2 --draws 400",
    ],
    ids=lambda line: line.split()[0],
)
def test_every_command_that_reads_a_table_takes_its_encoding(command, line):
    Path("study.toml").write_text(STUDY, encoding="utf-8")
    table = pd.DataFrame({"длина": [i / 19 for i in range(20)]}).eval("сила = sin(9 * длина)")
    runs, check = table[::2], table[1:-1:2]
    tables = {"runs": runs, "check": check, "seen": check[["сила"]][:1], "sample": pd.concat([table] * 4)}
    for name, rows in (tables | {"classes": table.assign(вид=table["сила"] > 0)}).items():
        rows.to_csv(f"{name}.csv", index=False, encoding="cp1251")
    fitted = command(
        "fit", "runs.csv", "--outputs", "сила", "--kernel", "gaussian", "-o", "m.emu", "--encoding", "cp1251"
    )
    assert fitted.status == 0
    refused = command(*line.split(), "--encoding", "utf-8")
    assert (refused.status, "it is not utf-8 text" in refused.err) == (2, True)
    accepted = command(*line.split(), "--encoding", "cp1251")
    assert accepted.status == 0, accepted.err

import sys
from pathlib import Path

MODELS = Path(__file__).parents[1] / "emulator" / "storage" / "fixtures" / "format_2"


def test_one_command_writes_several_formats_and_says_what_they_disclose(command):
    done = command(
        "export", MODELS / "field.emu", "-o", "core.c", "-o", "core.html", "--outputs", "t_1?", "--only", "mean"
    )
    assert done.status == 0 and "core.c and core.h" in done.err and "runs can be recovered" in done.err
    assert "CORE_OUTPUTS 10" in Path("core.h").read_text() and Path("core.html").is_file()


def test_an_export_replaces_only_an_unedited_export(command):
    model = MODELS / "units.emu"
    assert command("export", model, "-o", "core.c").status == command("export", model, "-o", "core.c").status == 0
    Path("core.c").write_text(Path("core.c").read_text() + "/* tuned */")
    assert "has been edited" in command("export", model, "-o", "core.c").err
    Path("pump.h").write_text("int mine;")
    done = command("export", model, "-o", "pump.c")
    assert done.status == 2 and "pump.h" in done.err and not Path("pump.c").exists()
    assert command("export", model, "-o", "pump.c", "--force").status == 0


def test_a_bad_name_stops_the_command_before_any_file_is_written(command):
    done = command("export", MODELS / "units.emu", "-o", "core.c", "-o", "core.m")
    assert done.status == 2 and "core.m" in done.err and not Path("core.c").exists()


def test_a_missing_package_stops_the_command_before_any_file_is_written(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "emulate.export.writers.onnx", raising=False)
    done = command("export", MODELS / "units.emu", "-o", "core.c", "-o", "core.onnx")
    assert done.status == 2 and "core.onnx needs the package onnx" in done.err and not Path("core.c").exists()


def test_idle_options_get_a_warning(command):
    done = command("export", MODELS / "classifier.emu", "-o", "core.c", "--fmi", "3", "--only", "mean")
    assert done.status == 0 and "--fmi has no effect" in done.err and "--only has no effect" in done.err

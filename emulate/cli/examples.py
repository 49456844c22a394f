"""The examples that end each command's help."""

EXAMPLES: dict[str, tuple[str, ...]] = {
    "demo": ("",),
    "init": ("", "--for ngspice"),
    "study": ("study.toml",),
    "design": ("study.toml -n 40 -o design.csv", "study.toml --validation runs.csv -o check-design.csv"),
    "run": ("study.toml design.csv -o runs.csv",),
    "fit": (
        "runs.csv --outputs stress,mass -o model.emu",
        "design.csv history.csv --along time --outputs level -o model.emu",
    ),
    "validate": ("model.emu --report report.html", "model.emu check.csv --tolerance 2% --save checked.emu"),
    "predict": ("model.emu points.csv -o predictions.csv",),
    "classify": ("runs.csv --label outcome -o classifier.emu",),
    "sensitivity": ("model.emu --plot sensitivity.png",),
    "uncertainty": ("model.emu --space study.toml --threshold stress=250",),
    "reliability": ("model.emu --space study.toml --limit stress=:250",),
    "report": ("model.emu check.csv --units stress=MPa -o report.html",),
    "next": ("model.emu -n 10 -o more.csv",),
    "optimize": (
        "model.emu --minimize mass --limit stress=:250",
        "model.emu --minimize mass --limit stress=:250 --scatter width=2%",
    ),
    "pareto": ("model.emu --minimize mass,stress --front front.csv",),
    "match": ("model.emu measured.csv --observation-sd 2% --plot match.png",),
    "calibrate": ("model.emu measured.csv --observation-sd 2% --points draws.csv",),
    "abc": ("model.emu observed.csv --threshold 0.3",),
    "export": ("model.emu -o model.c -o explorer.html",),
}


def epilog(name: str) -> str:
    """Typer does not rewrap a paragraph that starts with a backspace."""
    lines = [f"  emulate {name} {arguments}".rstrip() for arguments in EXAMPLES[name]]
    return "\n".join(["\b", f"Example{'s' * (len(lines) > 1)}:", *lines])

"""What the commands that search an emulator's inputs share: `optimize`, `pareto`, `match` and `calibrate`."""

from pathlib import Path
from typing import Any

import emulate
from emulate.cli.common import draw, emit_table, tell
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import by_column, load_emulator, read_study_for
from emulate.cli.recording import report_labels
from emulate_support.errors import InputError

Answer = tuple[str, Any]  # a heading and a result, which a command returns for `emulate report --also`


class InputSearch:
    """The emulator and the files of one search. Making it checks the files that are `read` and `written`."""

    def __init__(
        self,
        model: Path,
        space: Path | None,
        study: Path | None,
        read: list[Path | None],
        written: list[Path | None],
        plot: Path | None,
        save: Path | None,
        report: Path | None,
        needs_region: bool = True,
    ) -> None:
        check_outputs(written, model, space, study, *read, plot=plot, model=save, report=report)
        if space and study:
            raise InputError("Give --study to run the simulator, or else --space, but not both.")
        self.model, self.plot, self.save, self.report = model, plot, save, report
        self.files: dict[str, list[Path | None]] = {"Model file": [model], "Space": [space], "Other files read": read}
        self.emulator = load_emulator(model)
        self.study = read_study_for(self.emulator, space or study) if needs_region else None
        self.runs_simulator = study is not None

    def region(self, fix: list[str] | None) -> dict[str, Any]:
        for setting in fix or ():
            if "=" not in setting:
                raise InputError(f"Give --fix as INPUT=VALUE, such as radius=0.1, not {setting!r}.")
        return {"space": self.study.space if self.study else None, "fixed": by_column(fix, self.emulator.inputs)}

    def simulator(self, workers: int | None, scheduler: str | None) -> Any:
        return self.study.runner(workers=workers, scheduler=scheduler) if self.study and self.runs_simulator else None

    def deliver(self, result: Any, heading: str) -> Answer:
        if self.save:
            result.emulator.save(self.save)
            tell(f"Wrote {self.save}")
        draw(result, self.plot)
        if self.report:
            study_file = self.study.path if self.study and self.runs_simulator else None
            labels = report_labels(result.emulator, self.files, study_file)
            emulate.write_report(self.report, result.emulator, None, {heading: result}, **labels)
            tell(f"Wrote {self.report}")
        return heading, result


def check_runs(study: Path | None, design: Path | None, runs: int | None, **given: object) -> None:
    """Refuse options about new runs if none are to be made. The options in `given` need --study."""
    for option, value in given.items():
        if value and not study:
            raise InputError(f"--{option} needs --study, the study file whose simulator is to be run.")
    if runs is not None and not (study or design):
        raise InputError("--runs needs --study to make the runs, or --design FILE to write them down.")


def write_design(result: Any, count: int | None, seed: int, path: Path) -> None:
    from emulate.study.tables.ids import numbered_after

    emit_table(numbered_after(result.design(count, seed), [result.emulator.runs.x]), False, path)

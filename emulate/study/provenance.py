"""What made a study's runs, in the words in which a report records it."""

import os
from collections import Counter

import pandas as pd

from emulate.emulator.curves import curves_of
from emulate.emulator.emulator import Emulator
from emulate.ledger import with_checksum
from emulate.notices import counted, listing
from emulate.study.runner import Runner
from emulate.study.simulators.simulator import Simulator
from emulate.study.simulators.versions import DEFINITION
from emulate.study.study_file import Study

_MOST_FILES = 40


def provenance(study: Study, runner: Runner, emulator: Emulator) -> dict[str, str]:
    """The study file, the simulator and its templates and files, with the hashes that the emulator's runs recorded."""
    stored, simulator = runner.collect(), runner.simulator
    names = [name for name in emulator.inputs if name in stored]
    own, keys = _keys(emulator.runs.used_x[names]), _keys(stored[names])
    made, plan = stored.index[keys.isin(own)], runner.store.plan()
    records = [record for run in made if (record := runner.store.result(run, plan.runs[run - 1]))]
    # A run that recorded no version has one from when it was first found to fit the simulator.
    versions = [record.version or next(iter(record.kept_for), {}) for record in records]
    states = Counter(entry for version in versions for entry in version.items())

    def described(state: str, count: int) -> str:
        return state.rpartition(":")[2] + f", in {counted(count, 'run')}" * (count < len(records))

    definitions = listing(described(state, count) for (name, state), count in states.items() if name == DEFINITION)
    files = [f"{name} ({described(state, count)})" for (name, state), count in states.items() if name != DEFINITION]
    templates = [
        f"{_within(str(each.source), simulator)} ({each.checksum[:16]})"
        for each in simulator.templates.values()
        if each.checksum
    ]
    found = {
        "Study file": with_checksum(study.path),
        "Simulator": _in_words(simulator) + f" (version {definitions})" * bool(definitions),
        "Templates": listing(templates, _MOST_FILES),
        "Simulator's files": listing(sorted(files), _MOST_FILES),
        "Stored runs": f"Of the emulator's {counted(len(own), 'run')}, {own.isin(keys).sum():,} have the inputs of a "
        f"run in {runner.store.folder.name}.",
    }
    return {heading: text for heading, text in found.items() if text}


def axis_labels(study: Study, emulator: Emulator) -> dict[str, str]:
    """For each of the emulator's curves, the column that the study reads it along."""
    outputs = ((curve.name, study.outputs.get(curve.name)) for curve in curves_of(emulator, 2))
    return {name: str(output.along) for name, output in outputs if output and output.along}


def _in_words(simulator: Simulator) -> str:
    """The command, or the Python function, without the folder that the study happens to be in."""
    words = [_within(word, simulator) for word in simulator.command]
    if simulator.is_function:
        return f"the Python function {words[-1]}" if not simulator.attachments else "a Python function"
    return " ".join(words)


def _within(path: str, simulator: Simulator) -> str:
    return path.removeprefix(f"{simulator.home}{os.sep}")


def _keys(x: pd.DataFrame) -> pd.Series:
    """Each row as text, with few enough digits to survive being written to a table."""
    return pd.Series(
        [str([f"{cell:.9g}" if isinstance(cell, int | float) else cell for cell in row]) for row in x.to_numpy(object)],
        dtype=object,
    )

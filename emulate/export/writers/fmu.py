"""A Functional Mock-up Unit of FMI 2 or 3, for both model exchange and co-simulation, around the exported C.

The unit has no state: its outputs follow from its inputs at once. So most functions of the standard have nothing to do.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import uuid
import zipfile
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

import fmpy

from emulate.export.description import Description
from emulate.export.writers.c import source_and_header
from emulate.export.writers.text import printable, rendered, wrapped
from emulate.notices import warn
from emulate_support.progress import track

_HEADERS = Path(fmpy.__file__).with_name("c-code")
_COMPILERS = "cc", "gcc", "clang"
_STEPS = ("-c", "emulator.c"), ("-shared", "fmu.c", "emulator.o", "-o", "unit.bin", "-lm")
_NOTHING_TO_DO = re.compile(
    r"SetDebugLogging|SetupExperiment|(Enter|Exit)\w+Mode|Terminate|EvaluateDiscreteStates"
    r"|\w+ContinuousState\w+|GetDerivatives|GetEventIndicators"
)


class Variable(NamedTuple):
    """Its value reference is its position among the variables. Only an input has a `start`, `low` and `high`."""

    name: str
    about: str
    unit: str = ""
    is_whole: bool = False
    start: float | None = None
    low: float | None = None
    high: float | None = None


class Function(NamedTuple):
    """One function of the standard. Its `name` lacks the prefix, such as fmi2."""

    returns: str
    name: str
    parameters: list[str]

    @property
    def arguments(self) -> list[str]:
        return [re.findall(r"\w+", parameter)[-1] for parameter in self.parameters if parameter != "void"]

    @property
    def has_nothing_to_do(self) -> bool:
        return bool(_NOTHING_TO_DO.fullmatch(self.name))


def write(description: Description, name: str, version: int) -> list[bytes]:
    source, header = source_and_header(description, name)
    variables = _variables(description)
    names = {variable.name for variable in variables}
    values = {"description": description, "name": name, "version": version, "variables": variables}
    values |= {"token": f"{{{uuid.uuid5(uuid.NAMESPACE_OID, f'{version}{source}')}}}"}
    values |= {"units": sorted({variable.unit for variable in variables} - {""})}
    files = {
        "modelDescription.xml": rendered("fmu/modelDescription.xml", **values, time=_unused("time", names)),
        "sources/emulator.c": source,
        "sources/emulator.h": header,
        "sources/fmu.c": rendered("fmu/fmu.c", **values, functions=_functions(version)),
        "documentation/index.html": rendered("fmu/index.html", **values, lines=wrapped(description.paragraphs())),
    }
    if version == 3:
        files["sources/buildDescription.xml"] = rendered("fmu/buildDescription.xml", name=name)
    contents = {path: text.encode() for path, text in files.items()}
    if binary := _compiled(contents):
        platform = fmpy.platform if version == 2 else fmpy.platform_tuple
        contents[f"binaries/{platform}/{name}{fmpy.sharedLibraryExtension}"] = binary
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as unit:
        for path, content in contents.items():
            unit.writestr(path, content)
    return [archive.getvalue()]


def _variables(description: Description) -> list[Variable]:
    """The inputs, the means, the sds and the other results, in the order in which fmu.c keeps them."""
    outputs, results = description.outputs, description.results
    wanted = [
        Variable(each.name, each.allowed, each.unit, bool(each.levels), each.start, each.low, each.high)
        for each in description.inputs
    ]
    wanted += [Variable(each.name, "The prediction", each.unit) for each in outputs]
    wanted += [Variable(f"{each.name}_sd", "Its standard deviation", each.unit) for each in outputs if "sd" in results]
    wanted += [Variable("outside", "1 if the inputs lie outside the runs, and otherwise 0")]
    wanted += [Variable("failure_probability", "That the simulator would fail")] * ("failure_probability" in results)
    if "output_failure_probability" in results:
        wanted += [Variable(f"{each.name}_failure_probability", "That a run would not give it") for each in outputs]
    variables: dict[str, Variable] = {}
    for each in wanted:
        name = _unused(printable(each.name).strip() or "_", variables)
        variables[name] = each._replace(name=name, about=printable(each.about), unit=printable(each.unit).strip())
    return list(variables.values())


def _unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _functions(version: int) -> list[Function]:
    """Importers insist on every function, needed or not. Their signatures are read from the standard's own header."""
    header = (_HEADERS / f"fmi{version}FunctionTypes.h").read_text(encoding="utf-8")
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL).replace("fmi2Byte[]", "fmi2Byte bytes[]")
    found = re.findall(rf"typedef\s+([\w *]+?)\s+fmi{version}(\w+)TYPE\s*\(([^)]*)\)", header)
    return [
        Function(returns, name, [" ".join(each.split()) for each in rest.split(",")]) for returns, name, rest in found
    ]


def _compiled(contents: dict[str, bytes]) -> bytes | None:
    """The shared library for this machine. Without one, the user is told how to add it."""
    compiler = shlex.split(os.environ.get("CC", ""), posix=os.name != "nt") or [*filter(shutil.which, _COMPILERS)][:1]
    reason = "no C compiler was found"
    if compiler and shutil.which(compiler[0]):
        command = [*compiler, "-std=c99", "-O2", "-fPIC", "-fvisibility=hidden", f"-I{_HEADERS}"]
        with tempfile.TemporaryDirectory() as folder:
            for name in ("emulator.c", "emulator.h", "fmu.c"):
                Path(folder, name).write_bytes(contents[f"sources/{name}"])
            try:
                for step in track(_STEPS, "Compiling"):
                    subprocess.run([*command, *step], cwd=folder, capture_output=True, check=True)
                return Path(folder, "unit.bin").read_bytes()
            except subprocess.CalledProcessError as error:
                reason = f"{compiler[0]} failed ({error.stderr.decode(errors='replace').strip()[:300]})"
    warn(
        f"The FMU holds its C source but no binary, because {reason}. To add one, run `fmpy compile` on the FMU on a "
        "machine that has a compiler, such as Visual Studio's. Or set CC to gcc or clang, and export again."
    )
    return None

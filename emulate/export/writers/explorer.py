"""One HTML file in which the inputs can be moved, as in a prediction profiler. It fetches nothing."""

import base64

from markupsafe import Markup

from emulate.export.description import DISCLOSURE, Description
from emulate.export.writers.loops import Code, Syntax
from emulate.export.writers.text import rendered

_SYNTAX = Syntax("const", "let", "let", "({} | 0)")


def write(description: Description, name: str) -> list[bytes]:
    code = Code(_SYNTAX, len(description.inputs))
    routine = code.routine("step", description.results)
    data = {
        "inputs": [each._asdict() for each in description.inputs],
        "outputs": [each._asdict() for each in description.outputs],
        "curves": [each._asdict() for each in description.curves],
        "places": routine.places,
        "work": routine.work,
    }
    tables = {key: base64.b64encode(table.astype("<f8").tobytes()).decode() for key, table in code.tables.items()}
    model = Markup(rendered("explorer/model.js", functions=code.functions, tables=tables))  # it holds no user's text
    values = {"description": description, "name": name, "disclosure": DISCLOSURE}
    return [rendered("explorer/explorer.html", **values, data=data, model=model).encode()]

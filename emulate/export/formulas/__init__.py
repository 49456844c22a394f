"""The formula of each part of a model, in NumPy, for one point that may be an `Expression`."""

# No other module imports these, and importing them is what enters their formulas.
from emulate.export.formulas import aligned as aligned
from emulate.export.formulas import fidelities as fidelities

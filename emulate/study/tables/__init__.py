"""Reading and writing tables as people save them."""

from emulate.study.tables.reading import read_table
from emulate.study.tables.writing import write_table

__all__ = ["read_table", "write_table"]

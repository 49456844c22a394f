"""The endings of the names of tables that are not text. They stand apart so that a worker need not import pandas."""

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
NUMPY = {".npy", ".npz"}
DATASETS = {".nc", ".nc4", ".netcdf", ".cdf", ".h5", ".hdf5"}
BINARY = WORKBOOKS | PARQUET | NUMPY | DATASETS

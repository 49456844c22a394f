import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from emulate import EmulatorWarning
from emulate.study.joining import read_runs
from emulate.study.tables import arrays, formats, read_table, write_table
from emulate_support.errors import InputError

X, Y = np.arange(6.0).reshape(3, 2), np.array([0.5, 1.5, 2.5])
COLUMNS = {"x_1": [0, 2, 4], "x_2": [1, 3, 5], "y": [0.5, 1.5, 2.5]}
ENSEMBLE = xr.Dataset(
    {"a": ("member", Y), "mass": (("time", "member"), X.T)},
    {"member": [7, 8, 9], "time": ("time", [1840.0, 1850.5], {"units": "days since 2000-01-01"})},
)
MEMBERS = {"member": [7, 8, 9], "a": [0.5, 1.5, 2.5], "mass_1840": [0, 2, 4], "mass_1850.5": [1, 3, 5]}


def columns(path, **options):
    return read_table(path, **options).to_dict("list")


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4"), X.astype(">i2")])
def test_numpy_files(tmp_path, x):
    np.savez_compressed(tmp_path / "runs.npz", x=x, y=Y)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", Y)
    assert columns(tmp_path / "runs.npz") == COLUMNS
    assert read_runs([tmp_path / "x.npy", tmp_path / "y.npy"]).to_dict("list") == COLUMNS


def test_named_fields_text_and_single_values(tmp_path):
    np.save(tmp_path / "t.npy", np.array([(1.5, b"pvc"), (2.5, b"steel")], [("r", float), ("casing", "S5")]))
    assert columns(tmp_path / "t.npy") == {"r": [1.5, 2.5], "casing": ["pvc", "steel"]}
    np.savez(tmp_path / "t.npz", x=X, y=Y, depth=4, time=[10, 20])
    with pytest.warns(EmulatorWarning, match="no value for each run: time"):
        assert columns(tmp_path / "t.npz") == COLUMNS | {"depth": [4] * 3}


def test_only_plain_arrays_of_one_length_are_paired_by_position(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y[:2])
    with pytest.raises(InputError, match="3 rows, but that of outputs has 2"):
        read_runs([tmp_path / "x.npy", tmp_path / "y.npy"])
    (tmp_path / "x.csv").write_text("run,a\n2,0.5\n1,0.7\n")
    with pytest.raises(InputError, match="no run id"):
        read_runs([tmp_path / "x.csv", tmp_path / "y.npy"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"x": X, "y": np.ones(4)}, "x is 3 by 2 and y is 4"),
        ({"x": X, "y": Y + 1j}, "complex"),
        ({"x": X, "x_1": Y}, "two columns would be called 'x_1'"),
        ({"x": np.array([{"pickled": 1}])}, "Object arrays"),
        ({"x": X[:0]}, "no rows"),
        ({}, "no arrays"),
    ],
)
def test_arrays_that_make_no_table(tmp_path, content, message):
    np.savez(tmp_path / "t.npz", **content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.npz")


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_an_ensemble_has_a_row_for_each_member(tmp_path, engine):
    ENSEMBLE.to_netcdf(tmp_path / "t.nc", engine=engine)
    assert columns(tmp_path / "t.nc") == MEMBERS


def test_inputs_as_coordinates_and_values_that_were_never_written(tmp_path):
    data = ENSEMBLE.copy(deep=True).set_coords("a").assign(area=("time", [1, 2]), code=("member", [1, -9, 3]))
    data["mass"][0, 0] = 9.969209968386869e36
    data.to_netcdf(tmp_path / "t.nc", engine="h5netcdf", encoding={"code": {"_FillValue": -9}, "mass": {"dtype": "f4"}})
    with pytest.warns(EmulatorWarning, match="each run: area"):
        table = read_table(tmp_path / "t.nc").fillna(-1).to_dict("list")
    assert table == MEMBERS | {"mass_1840": [-1, 2, 4], "code": [1, -1, 3]}


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_dimension_of_the_runs_is_found_or_asked_for(tmp_path):
    data, path = ENSEMBLE.rename(member="k"), tmp_path / "t.nc"
    data.to_netcdf(path, engine="h5netcdf")
    assert columns(path)["k"] == [7, 8, 9]
    data.assign(area=("time", [1, 2])).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(InputError, match="dimensions k and time"):
        read_table(path)
    assert columns(path, id="k")["mass_1840"] == [0, 2, 4]


def test_a_sweep_has_a_row_for_each_point_of_its_grid(tmp_path):
    sweep = xr.Dataset(coords={"a": [1.0, 2.0], "b": [10.0, 20.0, 30.0]})
    sweep.assign(y=sweep.a + sweep.b, z=sweep.b * sweep.a).to_netcdf(tmp_path / "t.nc", engine="h5netcdf")
    table = read_table(tmp_path / "t.nc")
    assert len(table[["a", "b"]].drop_duplicates()) == 6
    assert table.y.equals(table.a + table.b)
    assert table.z.equals(table.a * table.b)


def test_groups_are_paired_only_if_their_members_are_the_same(tmp_path):
    path = tmp_path / "t.nc"
    for outputs in (ENSEMBLE, ENSEMBLE.isel(member=[2, 1, 0])):
        ENSEMBLE[["a"]].to_netcdf(path, group="inputs", engine="h5netcdf")
        outputs[["mass"]].to_netcdf(path, "a", group="outputs", engine="h5netcdf")
        if outputs is ENSEMBLE:
            assert columns(path) == MEMBERS
    with pytest.raises(InputError, match="groups do not list the same"):
        read_table(path)


def test_plain_hdf5(tmp_path):
    with h5py.File(tmp_path / "t.h5", "w") as file:
        file["inputs/x"], file["inputs/casing"], file["outputs/y"] = X, ["pvc", "steel", "pvc"], Y
    assert columns(tmp_path / "t.h5") == COLUMNS | {"casing": ["pvc", "steel", "pvc"]}


@pytest.mark.parametrize("name", ["t.npy", "t.npz", "t.nc", "t.h5"])
def test_damaged_absent_and_oversized_files(tmp_path, monkeypatch, name):
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read_table(path := tmp_path / name)
    if name.startswith("t.np"):
        (np.save if name == "t.npy" else np.savez)(path, X)
    else:
        ENSEMBLE.to_netcdf(path, engine="scipy" if name == "t.nc" else "h5netcdf")
    whole = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(formats, "MAX_CELLS", 5)
        with pytest.raises(InputError, match="the limit is 5"):
            read_table(path)
    for content in (b"", b"a,b\n1,2\n", whole[:-20]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cannot be read as"):
            read_table(path)
    with pytest.raises(InputError, match="tables are written as"):
        write_table(pd.DataFrame(COLUMNS), path)


def test_without_the_extra_it_is_named(tmp_path, monkeypatch):
    (tmp_path / "t.nc").touch()
    monkeypatch.setattr(arrays, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"emulate\[netcdf\]"):
        read_table(tmp_path / "t.nc")

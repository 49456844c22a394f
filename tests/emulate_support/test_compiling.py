import errno
import os
import runpy
import shutil
from pathlib import Path

import numba
import pytest

from emulate_support.compiling import njit


@pytest.fixture
def multiplier(tmp_path, monkeypatch):
    """Loads a module's compiled function afresh, as a new process would. Another factor is a new version of it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    file = tmp_path / "multiplier.py"

    def load(factor):
        source = f"def multiply(x):\n    return {factor} * x\n"
        if not file.exists() or file.read_text() != source:
            file.write_text(source)
        return njit()(runpy.run_path(str(file), run_name="builtins")["multiply"])

    return load


def refuse_writes(patch, code, ending):
    """Numba ends each write by renaming a temporary file."""
    replace, refused = os.replace, []

    def refusing(source, target):
        if str(target).endswith(ending):
            refused.append(target)
            raise OSError(code, os.strerror(code))
        replace(source, target)

    patch.setattr(os, "replace", refusing)
    return refused


def test_a_function_that_cannot_be_cached_is_still_compiled():
    double = njit()(eval("lambda x: 2 * x"))  # with no source file, Numba finds no place for a cache
    assert double(2) == 4 and double.signatures


def test_other_functions_are_cached(multiplier):
    assert multiplier(2)(3) == 6
    again = multiplier(2)
    assert again(3) == 6 and again.stats.cache_hits


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EDQUOT, errno.EACCES])
@pytest.mark.parametrize("ending", [".nbi", ".nbc"])
def test_a_failed_write_does_not_fail_the_call(multiplier, monkeypatch, code, ending):
    double = multiplier(2)
    refused = refuse_writes(monkeypatch, code, ending)
    assert double(3) == 6 and refused


def test_a_folder_that_becomes_unusable_after_import_does_not_fail_the_call(multiplier):
    double = multiplier(2)
    shutil.rmtree(double.stats.cache_path)
    Path(double.stats.cache_path).touch()
    assert double(3) == 6


def test_a_half_written_cache_does_not_bring_back_an_older_version(multiplier, monkeypatch):
    assert multiplier(2)(3) == 6
    with monkeypatch.context() as patch:
        refuse_writes(patch, errno.ENOSPC, ".nbc")
        assert multiplier(10)(3) == 30
    assert multiplier(10)(3) == 30

from emulate_support.compiling import njit


def test_a_function_that_cannot_be_cached_is_still_compiled():
    double = njit()(eval("lambda x: 2 * x"))  # with no source file, Numba finds no place for a cache
    assert double(2) == 4 and double.signatures


def test_other_functions_are_cached():
    assert njit()(lambda x: 2 * x).stats.cache_path

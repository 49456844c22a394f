import pytest

from emulate.display import with_error


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(4.2137, 0.31, "4.2 ± 0.3"), (4.2137, 0.134, "4.21 ± 0.13"), (12345.6, 420, "12300 ± 400"), (100.0, 0.0, "100")],
)
def test_a_figure_has_no_more_digits_than_its_error_allows(value, error, text):
    assert with_error(value, error) == text

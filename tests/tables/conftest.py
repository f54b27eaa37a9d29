import pytest

from sondage.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Reads text as a table, by way of a real file."""

    def read(text, encoding="utf-8", **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path, **options)

    return read

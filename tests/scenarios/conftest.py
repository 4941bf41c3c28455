import pytest

from tests.scenarios.table import Table


@pytest.fixture
def table(tmp_path):
    return Table(tmp_path).start()

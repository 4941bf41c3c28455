from contextlib import closing

import pytest

from tests.crashes.forker import Forker


@pytest.fixture(scope="session")
def forker():
    with closing(Forker()) as made:
        yield made

from contextlib import ExitStack, closing

import pytest

from doorstep.hotspots import Store
from tests.ledgers import Ledger


@pytest.fixture
def open_store():
    with ExitStack() as stores:
        yield lambda path=None: stores.enter_context(closing(Store(path)))


@pytest.fixture
def ledger(open_store):
    return Ledger(open_store())

import pytest

from buyagain.state import open_state


@pytest.fixture
def state(tmp_path, database):
    with open_state(tmp_path, database) as state:
        yield state

import pytest

from afterturn.actors.inference.recall import Encoder
from afterturn.schemas.config import Config


@pytest.fixture(scope="session")
def encoder():
    return Encoder(Config().encoder)

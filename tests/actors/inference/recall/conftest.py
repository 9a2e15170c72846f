import pytest

from afterturn.actors.inference.recall import Encoder, Reranker
from afterturn.schemas.config import Config


@pytest.fixture(scope="session")
def encoder():
    return Encoder(Config().encoder)


@pytest.fixture(scope="session")
def reranker():
    return Reranker(Config().reranker)

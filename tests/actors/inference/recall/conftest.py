import pytest

from afterturn.actors.inference.recall import Reranker
from afterturn.schemas.config import Config


@pytest.fixture(scope="session")
def reranker():
    return Reranker(Config().reranker)

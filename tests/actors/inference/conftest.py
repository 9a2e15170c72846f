import functools
import platform

import pytest
from mlx_lm.tokenizer_utils import load

from afterturn.actors.inference.model.cpu import blas
from afterturn.actors.inference.model.template import Template
from afterturn.actors.inference.recall import Encoder
from afterturn.schemas.config import Config
from tests import tiny


@pytest.fixture(scope="module", params=[8, 16] if platform.machine() == "x86_64" else [4])
def lanes(request):
    """Each set of kernels that this CPU runs."""
    library = blas.library()
    if library is None:
        pytest.skip("the vector kernels need Linux and a C compiler")
    library.afterturn_select(request.param)
    yield
    library.afterturn_select(16)


@pytest.fixture(scope="session")
def encoder():
    return Encoder(Config().encoder)


@pytest.fixture(scope="session")
def template_of(tmp_path_factory):
    """Call it with a chat template's source, or None for a model that has none."""

    @functools.cache
    def build(source):
        folder = tmp_path_factory.mktemp("tokenizer")
        tiny.write_tokenizer(folder, source)
        return Template(load(folder, {"chat_template": source}))

    return build

import platform

import pytest

from afterturn.actors.inference.model.cpu import blas


@pytest.fixture(scope="module", params=[8, 16] if platform.machine() == "x86_64" else [4])
def lanes(request):
    """Each set of kernels that this CPU runs."""
    library = blas.library()
    if library is None:
        pytest.skip("the vector kernels need Linux and a C compiler")
    library.afterturn_select(request.param)
    yield
    library.afterturn_select(16)

import pytest

from imgattr_dist.threads import one_thread


@pytest.fixture(autouse=True, scope="module")
def as_on_a_worker():
    """BLAS threads that wait for a busy core make small products many times slower."""
    with one_thread():
        yield

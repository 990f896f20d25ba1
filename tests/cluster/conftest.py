import os

import pytest

from infra.minio import free_port
from tests.support.running import BIN, QUIET, is_listening, started, wait_for

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def without_imgattr(tmp_path):
    """The variables of a machine that has Dask alone."""
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/sitecustomize.py").write_text("import sys\nsys.modules['imgattr_dist'] = None\n")
    return os.environ | {"PYTHONPATH": str(tmp_path / "bare")}


@pytest.fixture
def scheduler(without_imgattr):
    port = free_port()
    with started([BIN / "dask", "scheduler", "--port", port, *LOCAL], env=without_imgattr, **QUIET) as process:
        wait_for(lambda: is_listening(port))
        process.address = f"tcp://127.0.0.1:{port}"
        process.worker = [BIN / "dask", "worker", process.address, *LOCAL, "--nthreads", 1]
        yield process

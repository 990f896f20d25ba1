"""Places to keep images, and ways to run the real command."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from imgattr_dist import extract, read_table
from imgattr_dist.storage.locations import open_objects
from tests.support.data import blotches, encoded

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SERVER = os.environ.get("IMGATTR_TEST_S3", "minio")
only_minio = pytest.mark.skipif(SERVER != "minio", reason="it is about MinIO's own policies or answers")
IMGATTR = [sys.executable, "-m", "imgattr_dist"]


class Place:
    """Images and a store, side by side in a folder or under an S3 prefix. Changes bypass any proxy."""

    def __init__(self, root):
        self.images, self.store, self._fresh = f"{root}/images", f"{root}/store", f"{root}/fresh"
        self.source, self.objects = open_objects(self.images), open_objects(self.store)

    def put(self, key, content):
        self.source.write(key, content if isinstance(content, bytes) else encoded(blotches(content)))

    def fill(self, count, categories=("a", "b")):
        keys = [f"{categories[number % len(categories)]}/{number:03d}.png" for number in range(count)]
        for number, key in enumerate(keys):
            self.put(key, number)
        return sorted(keys)

    def extract(self, **options):
        return extract(self.images, self.store, **{"families": "colour", "engine": "inline"} | options)

    def table(self):
        return read_table(self.store)

    def fresh_table(self, families="colour"):
        self._fresh += "-again"
        extract(self.images, self._fresh, families=families, engine="inline")
        return read_table(self._fresh)

    def files(self):
        return sorted(self.objects.list())


def imgattr(*arguments, code=0, **options):
    result = subprocess.run([*IMGATTR, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == code, result.stderr
    return result


def imgattr_json(*arguments, **options):
    return json.loads(imgattr(*arguments, "--json", **options).stdout)


@contextmanager
def started(command, **options):
    """A process that ends with the block, together with all that it started."""
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                kill_all([psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)])


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result

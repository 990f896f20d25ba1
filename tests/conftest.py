import os
import uuid

import pytest

from infra.minio import BUCKET, free_port, running_minio
from infra.seaweedfs import running_seaweedfs
from infra.tools import java_environment
from tests.support.proxy import Proxy
from tests.support.running import SERVER, Place

# Whatever a test forgets, it reaches neither a real bucket nor a metadata service.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "none",
    "AWS_SECRET_ACCESS_KEY": "none",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
# Many tests compare values exactly, and a GPU rounds otherwise.
os.environ["IMGATTR_DEVICES"] = "none"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"minio", "java"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    running = {"minio": running_minio, "seaweedfs": running_seaweedfs}[SERVER]
    with running(tmp_path_factory.mktemp("minio"), free_port(), "a-secret-that-must-not-leak") as environment:
        yield environment


@pytest.fixture
def bucket(minio, monkeypatch):
    for name, value in minio.items():
        monkeypatch.setenv(name, value)
    return Place(f"s3://{BUCKET}/{uuid.uuid4().hex}")


@pytest.fixture
def folder(tmp_path):
    return Place(tmp_path)


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.slow)])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def proxy(minio, bucket, monkeypatch):
    proxy = Proxy(minio["AWS_ENDPOINT_URL"])
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    yield proxy
    proxy.rule = None
    proxy.close()


@pytest.fixture
def java(monkeypatch):
    for name, value in (java_environment() | {"SPARK_LOCAL_IP": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)

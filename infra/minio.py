"""A MinIO server on loopback, for `make minio`, the tests and the benchmarks."""

import os
import secrets
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import s3fs

from infra.tools import TOOLS, find

BUCKET = "imgattr"
USER = "imgattr"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def variables_for(endpoint: str, password: str) -> dict[str, str]:
    keys = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": password}
    return {"AWS_ENDPOINT_URL": endpoint, **keys, "AWS_EC2_METADATA_DISABLED": "true"}


def client(environment: dict[str, str]) -> s3fs.S3FileSystem:
    key, secret = environment["AWS_ACCESS_KEY_ID"], environment["AWS_SECRET_ACCESS_KEY"]
    endpoint = environment["AWS_ENDPOINT_URL"]
    return s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=endpoint, use_listings_cache=False)


@contextmanager
def running_minio(data: Path, port: int, password: str) -> Iterator[dict[str, str]]:
    """Gives the variables that point a client at the server. It has a bucket called `imgattr`."""
    endpoint = f"http://127.0.0.1:{port}"
    settings = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": password, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [find("minio"), "server", data, "--address", f"127.0.0.1:{port}", "--quiet"]
    data.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            _wait_until_ready(server, endpoint)
            environment = variables_for(endpoint, password)
            client(environment).makedirs(BUCKET, exist_ok=True)
            yield environment
        finally:
            server.terminate()


def _wait_until_ready(server: subprocess.Popen[bytes], endpoint: str) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(f"{endpoint}/minio/health/cluster", timeout=5):
            return
        time.sleep(0.1)
    raise SystemExit(f"MinIO did not start at {endpoint}; is the port in use?")


def main() -> None:
    TOOLS.mkdir(exist_ok=True)
    variables = TOOLS / "minio.env"
    variables.touch(0o600)
    with running_minio(TOOLS / "minio-data", int(os.environ.get("PORT", 9000)), secrets.token_hex(16)) as environment:
        variables.write_text("".join(f"export {name}={value}\n" for name, value in environment.items()))
        print(f"MinIO serves s3://{BUCKET} at {environment['AWS_ENDPOINT_URL']} until Ctrl-C.")
        print(f"In another terminal: source {os.path.relpath(variables)}", flush=True)
        while True:
            time.sleep(3600)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()

"""A SeaweedFS server on loopback, to run the tests on a second kind of S3: `make test S3=seaweedfs`."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from infra.minio import BUCKET, USER, client, free_port, variables_for
from infra.tools import find


@contextmanager
def running_seaweedfs(data: Path, port: int, password: str) -> Iterator[dict[str, str]]:
    """As `running_minio`."""
    user = {"name": USER, "credentials": [{"accessKey": USER, "secretKey": password}], "actions": ["Admin"]}
    (data / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = ["master.port", "volume.port", "filer.port"]
    ports += [f"{name}.grpc" for name in (*ports, "s3.port")]
    options = {"dir": data, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"}
    options |= {"s3.port": port, "s3.port.iceberg": 0, "s3.config": data / "s3.json", "volume.max": 64}
    options |= {"master.volumeSizeLimitMB": 256} | {name: free_port() for name in ports}
    command = [find("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    environment = variables_for(f"http://127.0.0.1:{port}", password)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_until_writable(server, environment)
            yield environment
        finally:
            server.kill()


def _wait_until_writable(server: subprocess.Popen[bytes], environment: dict[str, str]) -> None:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(Exception):  # Its parts start one by one, and each fails in its own way until then.
            client(environment).makedirs(BUCKET, exist_ok=True)
            client(environment).pipe_file(f"{BUCKET}/ready", b"yes")
            return
        time.sleep(0.5)
    raise SystemExit("SeaweedFS did not start")

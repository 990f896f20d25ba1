"""The default job on five hosts, in network namespaces with no way out, under packet loss and with a worker cut off.

It needs root, `ip` and `iptables-legacy`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyspark

from benchmarks.common import DATA, record
from imgattr_dist import extract, read_table
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.storage.locations import open_objects
from infra.minio import BUCKET, USER, client, variables_for
from infra.tools import find, java_environment
from tests.support.running import BIN, IMGATTR, started, wait_for

HOSTS = {name: f"10.77.0.{number}" for number, name in enumerate(["driver", "minio", "master", "one", "two"], 1)}
WORKERS, PHOTOS, LOSS, CUT_SECONDS = ("one", "two"), 200, 0.05, 60
IMAGES, PASSWORD = f"s3://{BUCKET}/images", "benchmark"
PREFIX = os.environ.get("IMGATTR_NAMESPACES", f"imgattr-{os.getpid()}")


def on(host, *command):
    return ["ip", "netns", "exec", f"{PREFIX}-{host}", *map(str, command)]


def run(host, command):
    subprocess.run(on(host, *command.split()), check=True)


@contextmanager
def network():
    with ExitStack() as stack:
        for name in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "add", f"{PREFIX}-{name}"], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", f"{PREFIX}-{name}"])
        run("switch", "ip link add switch up type bridge")
        for name, address in HOSTS.items():
            run("switch", f"ip link add to-{name} up master switch type veth peer name eth0 netns {PREFIX}-{name}")
            run(name, f"ip address add {address}/24 dev eth0")
            # Without this, one "packet" may be 64 KiB.
            run(name, "ip link set eth0 up gso_max_segs 1")
            run(name, "ip link set lo up")
        yield


@contextmanager
def dropping(hosts, share):
    """These hosts lose a share of the packets that arrive. Gives a list that ends up with each one's count."""
    dropped = []
    for host in hosts:
        run(host, f"iptables-legacy -A INPUT -i eth0 -m statistic --mode random --probability {share} -j DROP")
        if share == 1:
            run(host, "iptables-legacy -t mangle -A POSTROUTING -o eth0 -j DROP")
    yield dropped
    for host in hosts:
        counted = subprocess.check_output(on(host, "iptables-legacy", "-nvx", "-L", "INPUT", 1), text=True)
        dropped.append(int(counted.split()[0]))
        run(host, "iptables-legacy -F")
        run(host, "iptables-legacy -t mangle -F")


@contextmanager
def serving(host, folder, command, port=None, **variables):
    """A process with no home, no model cache, and a temporary folder of its own."""
    (own := Path(tempfile.mkdtemp(dir=folder, prefix=host))).chmod(0o700)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "XDG_"))}
    environment |= {"HOME": os.devnull, "TMPDIR": str(own), "SPARK_LOCAL_IP": HOSTS[host]} | variables

    def answers():
        with suppress(OSError), socket.create_connection((HOSTS[host], port), 1):
            return True

    with (
        open(own / "log", "w") as log,
        started(on(host, *command), env=environment, cwd=own, stdout=log, stderr=log) as process,
    ):
        if port:
            wait_for(lambda: answers() or process.poll() is not None)
        assert process.poll() is None, (own / "log").read_text()
        yield


def dask_cluster(stack, folder):
    address, quiet = f"tcp://{HOSTS['master']}:8786", ["--no-dashboard", "--host"]
    stack.enter_context(serving("master", folder, [BIN / "dask", "scheduler", *quiet, HOSTS["master"]], 8786))
    for host in WORKERS:
        worker = [BIN / "dask", "worker", address, *quiet, HOSTS[host], "--nthreads", 1, "--memory-limit", "3GiB"]
        stack.enter_context(serving(host, folder, worker))
    return address


def spark_cluster(stack, folder):
    address, daemon = f"spark://{HOSTS['master']}:7077", Path(os.environ["SPARK_HOME"], "bin/spark-class")
    master = [daemon, "org.apache.spark.deploy.master.Master", "--host", HOSTS["master"]]
    stack.enter_context(serving("master", folder, master, 7077))
    for host in WORKERS:
        worker = [daemon, "org.apache.spark.deploy.worker.Worker", "--host", HOSTS[host], "--cores", 1]
        stack.enter_context(serving(host, folder, [*worker, "--work-dir", folder / f"work-{host}", address]))
    return address


def job(engine, address, trouble, clean):
    store = f"s3://{BUCKET}/{engine}-{trouble}"
    command = [*IMGATTR, "extract", IMAGES, store, "--engine", engine, "--address", address, "--json"]
    lossy = ["master", *WORKERS] if trouble == "packet_loss" else []
    with dropping(lossy, LOSS) as dropped, started(command, stdout=subprocess.PIPE) as driver:
        if trouble == "cut_off":
            wait_for(lambda: any(entry.key.endswith(".parquet") for entry in open_objects(store).list("_staging")), 600)
            with dropping(WORKERS[:1], 1) as dropped:
                time.sleep(CUT_SECONDS)
        summary = json.loads(driver.communicate(timeout=1800)[0])
    figures = {name: summary[name] for name in ("measured", "failed", "seconds")}
    figures |= {"packets_dropped": sum(dropped), "equals_clean_run": read_table(store) == clean}
    print(engine, trouble, figures, file=sys.stderr, flush=True)
    return figures


def on_the_driver(folder):
    os.environ |= variables_for(f"http://{HOSTS['minio']}:9000", PASSWORD) | java_environment()
    os.environ |= {"SPARK_HOME": os.path.dirname(pyspark.__file__), "PYSPARK_PYTHON": sys.executable}
    os.environ["SPARK_LOCAL_IP"] = HOSTS["driver"]
    settings = {"MINIO_ROOT_USER": USER, "MINIO_ROOT_PASSWORD": PASSWORD, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    server = [find("minio"), "server", folder / "data", "--address", f"{HOSTS['minio']}:9000"]
    with serving("minio", folder, server, 9000, HOME=str(folder), **settings):
        time.sleep(2)
        client(dict(os.environ)).makedirs(BUCKET, exist_ok=True)
        for number, photo in enumerate(sorted((DATA / "oasis/images").rglob("*.jpg"))[:PHOTOS]):
            open_objects(IMAGES).write(f"c{number % 4}/{photo.name}", photo.read_bytes())
        figures = {"clean_seconds": extract(IMAGES, folder / "clean", workers=len(WORKERS)).seconds}
        clean = read_table(folder / "clean")
        for engine, cluster in (("dask", dask_cluster), ("spark", spark_cluster)):
            with ExitStack() as stack:
                address = cluster(stack, folder)
                # The workers fetch their models in the first of these.
                figures[engine] = {name: job(engine, address, name, clean) for name in ("packet_loss", "cut_off")}
    record("hosts", figures)


def main():
    if os.geteuid() or not (shutil.which("ip") and shutil.which("iptables-legacy")):
        print("hosts: skipped, as it needs root, ip and iptables-legacy")
        return
    # All that needs the internet comes first.
    find("minio"), java_environment()
    for family in build_families(["default"]):
        if family.prepare:
            family.prepare()
    with network(), tempfile.TemporaryDirectory() as folder:
        command = on("driver", sys.executable, "-m", "benchmarks.hosts", folder)
        subprocess.run(command, env=os.environ | {"IMGATTR_NAMESPACES": PREFIX}, check=True)


if __name__ == "__main__":
    on_the_driver(Path(sys.argv[1])) if sys.argv[1:] else main()

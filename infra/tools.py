"""Programs that tests and local runs need: the one on PATH, or else conda-forge's, installed under .tools/."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
PACKAGES = {"minio": "minio-server", "weed": "seaweedfs", "java": "openjdk 17.*", "docker-compose": "docker-compose"}


def find(program: str) -> Path:
    if (found := shutil.which(program)) and (program != "java" or _runs_spark(found)):
        return Path(found)
    prefix = TOOLS / program
    if not (prefix / ".complete").exists():
        print(f"installing {PACKAGES[program]} in {prefix}", file=sys.stderr)
        asyncio.run(_install(PACKAGES[program], prefix))
        (prefix / ".complete").touch()
    return prefix / "bin" / program


def java_environment() -> dict[str, str]:
    """What Spark needs in order to find Java."""
    java = find("java")
    return {"JAVA_HOME": os.fspath(java.resolve().parents[1])} if java.is_relative_to(TOOLS) else {}


def _runs_spark(java: str) -> bool:
    # The option is refused by a Java older than 17, and by the stub that macOS ships.
    return subprocess.run([java, "--describe-module", "jdk.incubator.vector"], capture_output=True).returncode == 0


async def _install(package: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"{name}: {find(name)}", flush=True)
    # The installer's threads can crash an interpreter that is shutting down.
    os._exit(0)

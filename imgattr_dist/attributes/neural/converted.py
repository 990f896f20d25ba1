"""The 8-bit copy of a supported model, made on first use."""

import logging
import os
import subprocess
import sys
from pathlib import Path

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.errors import JobError
from imgattr_dist.threads import ONE_THREAD_ENVIRONMENT

# Raise it whenever `graphs` would write another file. Values may move by rounding alone, or revisions must rise too.
_CONVERSION = 2

log = logging.getLogger(__name__)


def converted_file(checkpoint: Checkpoint) -> Path:
    """The ONNX file. This also fetches the original, whose configuration is still needed to run it."""
    model, folder = checkpoint.supported, checkpoint.folder
    assert model

    def convert(target: Path) -> None:
        log.info("Converting %s for the CPU; this is done once and takes some seconds", checkpoint.location)
        # A process of its own gives back the memory of the weights.
        command = [sys.executable, "-P", "-m", f"{__package__}.graphs.conversion", model.name, str(folder), str(target)]
        done = subprocess.run(command, env=os.environ | ONE_THREAD_ENVIRONMENT, capture_output=True, errors="replace")
        if done.returncode:
            raise JobError(f"converting {checkpoint.location} ended with code {done.returncode}: {done.stderr[-1000:]}")

    return checkpoint.made_file(f"{checkpoint.digest}-int8-{_CONVERSION}.onnx", convert)


def files_to_run(checkpoint: Checkpoint) -> tuple[str, list[Path]]:
    """A family's `model_files`. A card runs the original even of a supported model."""
    return checkpoint.location, [*checkpoint.files, *([converted_file(checkpoint)] if checkpoint.supported else [])]

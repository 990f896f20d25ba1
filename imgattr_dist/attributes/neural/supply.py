"""Models that the driver has prepared, so that a worker needs no hub, no home and no conversion of its own."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from imgattr_dist.attributes.neural.cache import write_once
from imgattr_dist.errors import JobError

# Weights and converted networks. A worker fetches only those that it runs.
_LARGE = (".safetensors", ".onnx")

installed: dict[str, "Supply"] = {}


@dataclass(frozen=True)
class Supply:
    """One model's `files`, each with its SHA-256. `fetch` writes the file of a digest to a path, or raises."""

    files: Mapping[str, str]
    fetch: Callable[[str, Path], None]

    def install(self) -> str:
        """The folder that stands for this model on this machine. It is named by its content."""
        name = hashlib.sha256(json.dumps(sorted(self.files.items())).encode()).hexdigest()[:24]
        folder = os.path.join(tempfile.gettempdir(), f"imgattr-models-{os.getuid()}", name)
        self.provide(Path(folder))
        installed[folder] = self
        return folder

    def provide(self, folder: Path, large: str | None = None) -> None:
        """See that the folder has the files whose names end in `large`, or else all the small ones."""
        try:
            folder.parent.mkdir(0o700, exist_ok=True)
            if folder.parent.lstat().st_uid != os.getuid():
                raise PermissionError("it is another user's")
            for name, digest in self.files.items():
                if name.endswith(large) if large else not name.endswith(_LARGE):
                    write_once(folder / name, partial(self.fetch, digest))
        except OSError as error:
            raise JobError(f"a worker cannot keep models in {folder.parent} ({error}); set its TMPDIR") from error

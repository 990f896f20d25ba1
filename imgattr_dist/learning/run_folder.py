"""The one way to save and open a run: plain files, and a model as JSON plus arrays."""

import hashlib
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from imgattr_dist.errors import InputError
from imgattr_dist.learning.portable import Portable, pack, unpack
from imgattr_dist.storage.objects import Location, connect
from imgattr_dist.version import __version__

FORMAT = 1
MODEL_FILE = "model/model.json"


def json_bytes(content: Any) -> bytes:
    """Strict JSON: numpy's numbers become plain ones, and NaN becomes null."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple | np.ndarray):
            return [plain(item) for item in value]
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(content), indent=1, ensure_ascii=False).encode()


class RunFolder:
    def __init__(self, location: Location) -> None:
        self._objects = connect(location)
        self.url = self._objects.url

    def check_writable(self) -> None:
        """Fail before the work, not after it."""
        self._objects.write("model/.probe", b"")
        self._objects.remove("model/.probe")

    def save(self, purpose: str, card: Mapping[str, Any], parameters: Portable, files: Mapping[str, bytes]) -> None:
        """Replace an earlier run. One last write switches the model, so a kill leaves the old one or the new."""
        earlier = self._files_of_earlier_run()
        description, arrays = pack(parameters)
        arrays_file = f"model/arrays-{hashlib.sha256(arrays).hexdigest()[:16]}.npz"
        written = {arrays_file: arrays, **files}
        for name, content in written.items():
            self._objects.write(name, content)
        model = {"format": FORMAT, "writer": __version__, "purpose": purpose, "files": list(written)}
        model |= {"card": card, "arrays": arrays_file, "parameters": description}
        self._objects.write(MODEL_FILE, json_bytes(model))
        for entry in list(self._objects.list()) if earlier else ():
            if entry.key in earlier and entry.key not in written:
                self._objects.remove(entry.key)

    def load(self, purpose: str) -> tuple[dict[str, Any], Any]:
        """The card and the parameters of a run made by the command `purpose`."""
        try:
            model = json.loads(self._objects.read(MODEL_FILE))
            if model["format"] > FORMAT:
                raise InputError(f"{self.url} has run format {model['format']}, newer than {FORMAT}: upgrade imgattr")
            if model["purpose"] != purpose:
                raise InputError(f"{self.url} was made by `imgattr {model['purpose']}`, not `imgattr {purpose}`")
            return model["card"], unpack(model["parameters"], self._objects.read(model["arrays"]))
        except FileNotFoundError:
            raise InputError(f"{self.url} holds no whole model: make one with `imgattr {purpose}`") from None
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"the model in {self.url} is damaged ({type(error).__name__}: {error})") from None

    def _files_of_earlier_run(self) -> list[str]:
        try:
            return json.loads(self._objects.read(MODEL_FILE))["files"]
        except (FileNotFoundError, ValueError, KeyError):
            return []

"""The one way to save and open a run: plain files, and a model as JSON plus arrays."""

import hashlib
import json
import logging
import random
import re
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.learning.portable import Portable, pack, unpack
from imgattr_dist.records import Record, json_bytes
from imgattr_dist.storage.locations import connect
from imgattr_dist.storage.objects import Location, Result
from imgattr_dist.version import __version__

log = logging.getLogger(__name__)

# Format 2 only adds to format 1: drivers, and the embedding as an input.
FORMAT = 2
MODEL_FILE = "model/model.json"
METRICS_FILE = "metrics.json"
_TRIES = 8
_OWN_NAME = re.compile(r"(model/|figures/)?[\w-]+\.[a-z]+")
# What a killed or overtaken save leaves behind. Younger files may belong to one that is going on.
_LEFTOVER = re.compile(r"model/(arrays-[0-9a-f]{16}\.npz|\.draft-[0-9a-f]{16}-.*)")
_LEFTOVER_SECONDS = 3600

# The content of a JSON file, as users get it.
Json = dict[str, Any]


class RunFolder:
    """A run's folder or prefix. It need not exist yet."""

    def __init__(self, location: Location) -> None:
        self._objects = connect(location)
        self.url = self._objects.url

    def check_writable(self) -> None:
        """Fail before the work, not after it."""
        probe = f"model/.draft-{_new_name()}-probe"
        self._objects.write(probe, b"")
        self._objects.remove(probe)

    def save(self, purpose: str, card: Record, fitted: Portable, summary: Record, files: Mapping[str, bytes]) -> Json:
        """Replace an earlier run with that of the command `purpose`. Of two saves at once, one wins whole.

        `card` and `fitted` become the model, and `summary` becomes metrics.json, whose content is returned.
        """
        description, arrays = pack(fitted)
        model_id = _sha256(json_bytes([card, description]) + arrays)[:16]
        metrics = {"format": FORMAT} | summary.model_dump(exclude_unset=True, by_alias=True) | {"model_id": model_id}
        files = {**files, METRICS_FILE: json_bytes(metrics)}
        model = {"format": FORMAT, "writer": __version__, "purpose": purpose, "model_id": model_id}
        model |= {"sha256": {name: _sha256(content) for name, content in files.items()}}
        model |= {"card": card, "parameters": description}
        for _ in range(_TRIES):
            self._replace(model, arrays, files)
            if self.foreign_files() == []:
                break
            # Another save is going on, or its files and ours have crossed. Whoever still sees a mix starts again.
            time.sleep(random.uniform(0.5, 3))
            if self.foreign_files() == []:
                break
        else:
            raise JobError(f"other runs keep writing to {self.url}: give each a folder of its own")
        return json.loads(files[METRICS_FILE])

    def _replace(self, model: Mapping[str, Any], arrays: bytes, files: Mapping[str, bytes]) -> None:
        """Everything is written before one move switches the model, so a full disk leaves the old run as it was."""
        # A name of this try's own: once replaced, it can never be current again, and so is safe to remove.
        name = _new_name()
        arrays_file = f"model/arrays-{name}.npz"
        content = json_bytes({**model, "arrays": arrays_file, "files": [arrays_file, *files]})
        files = {MODEL_FILE: content, **files}
        drafts = {file: f"model/.draft-{name}-{number}" for number, file in enumerate(files)}
        try:
            self._objects.write(arrays_file, arrays)
            for file, draft in drafts.items():
                self._objects.write(draft, files[file])
        except BaseException:
            with suppress(JobError):
                for key in (arrays_file, *drafts.values()):
                    self._objects.remove(key)
            raise
        earlier = self._files_of_current_run()
        # Before the switch, while a model still lists them: after a kill, nothing else would know them for ours.
        for file in earlier:
            if file not in files and not file.startswith("model/"):
                self._objects.remove(file)
        for file, draft in drafts.items():
            self._objects.move(draft, file)
        self._tidy([file for file in earlier if file.startswith("model/")])

    def _tidy(self, earlier: list[str]) -> None:
        entries = list(self._objects.list("model"))
        saved_at = max((entry.modified for entry in entries if entry.key == MODEL_FILE), default=0)
        old = [entry.key for entry in entries if saved_at - entry.modified > _LEFTOVER_SECONDS]
        for key in {*earlier, *filter(_LEFTOVER.fullmatch, old)} - {MODEL_FILE, *self._files_of_current_run()}:
            self._objects.remove(key)

    def load(self, purpose: str, build: Callable[[dict[str, Any], Any], Result]) -> Result:
        """`build` gets the card and the parameters of a run made by the command `purpose`, and should try them out."""
        try:
            model, arrays = self._model_and_arrays(purpose)
            with np.errstate(all="ignore"):
                built = build(model["card"], unpack(model["parameters"], arrays))
            if self._differs(METRICS_FILE, model.get("sha256", {}).get(METRICS_FILE), missing=False):
                log.warning(
                    "%s in %s is not this model's own; `imgattr doctor RUN` checks each file", METRICS_FILE, self.url
                )
        except FileNotFoundError:
            raise InputError(f"{self.url} holds no whole model: make one with `imgattr {purpose}`") from None
        except (InputError, JobError, MemoryError):
            raise
        except Exception as error:  # A changed file can fail in any way.
            cause = " ".join(str(error).splitlines()[:3]).partition(" [type=")[0]
            problem = f"{self.url}/{MODEL_FILE} or its arrays are damaged ({type(error).__name__}: {cause})"
            raise InputError(f"{problem}: restore them, or run `imgattr {purpose}` again") from None
        return built

    def _model_and_arrays(self, purpose: str) -> tuple[dict[str, Any], bytes]:
        missing = None
        while True:
            model = json.loads(self._objects.read(MODEL_FILE))
            if model["format"] > FORMAT:
                raise InputError(f"{self.url} has run format {model['format']}, newer than {FORMAT}: upgrade imgattr")
            if model["purpose"] != purpose:
                raise InputError(f"{self.url} was made by `imgattr {model['purpose']}`, not `imgattr {purpose}`")
            try:
                return model, self._objects.read(model["arrays"])
            except FileNotFoundError:
                # A save may have replaced the model between the two reads.
                if model["arrays"] == missing:
                    raise
                missing = model["arrays"]

    def purpose(self) -> str | None:
        """The command that made the run, or None if there is no run."""
        try:
            self._objects.read(MODEL_FILE)
        except (FileNotFoundError, InputError):
            return None
        return str(self._current().get("purpose", "train"))

    def foreign_files(self) -> list[str] | None:
        """The run's files that are missing, changed or another model's. None if there is no model that lists them."""
        digests = self._current().get("sha256")
        if not isinstance(digests, dict):
            return None
        return [name for name, digest in digests.items() if self._differs(name, digest, missing=True)]

    def _differs(self, name: str, digest: str | None, *, missing: bool) -> bool:
        try:
            return digest is not None and _sha256(self._objects.read(name)) != digest
        except FileNotFoundError:
            return missing

    def _files_of_current_run(self) -> list[str]:
        files = self._current().get("files")
        # Whatever an edit has put there, nothing outside the folder is ours.
        return [name for name in files if _OWN_NAME.fullmatch(str(name))] if isinstance(files, list) else []

    def _current(self) -> dict[str, Any]:
        """The content of model.json, or nothing if it is missing or damaged."""
        try:
            return dict(json.loads(self._objects.read(MODEL_FILE)))
        except (FileNotFoundError, ValueError, TypeError):
            return {}


def _new_name() -> str:
    return uuid.uuid4().hex[:16]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

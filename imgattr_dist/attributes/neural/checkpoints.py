"""A pretrained model's files and identity, from the Hugging Face hub or a folder."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from imgattr_dist.attributes.neural import supply
from imgattr_dist.attributes.neural.cache import cached_file
from imgattr_dist.attributes.neural.supported import SUPPORTED, Encoder, Supported
from imgattr_dist.errors import InputError, JobError, first_line

log = logging.getLogger(__name__)

_WANTED_FILES = ["*.safetensors", "*.json", "*.model", "*.txt"]
_PATIENCE_SECONDS = 10
# transformers 5 saves a processor's settings under the second name.
_PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
_NEEDED_FILES = ("*.safetensors", "config.json", "*processor_config.json")


@dataclass(frozen=True)
class Checkpoint:
    """A model as the user names it: a hub name or a folder."""

    location: str

    @classmethod
    def at(cls, location: str) -> "Checkpoint":
        """Folders are made absolute, as workers may have another working directory."""
        folder = Path(location).expanduser()
        return cls(str(folder.absolute()) if folder.is_dir() or location.startswith((".", "~")) else location)

    @property
    def folder(self) -> Path:
        """Where the files lie, after downloading them if need be. For the weights, see `with_weights`."""
        return Path(self.location) if self.location in supply.installed else _folder(self.location)

    @property
    def with_weights(self) -> Path:
        if supplied := supply.installed.get(self.location):
            supplied.provide(self.folder, ".safetensors")
        return self.folder

    @property
    def files(self) -> list[Path]:
        return [path for pattern in _WANTED_FILES for path in sorted(self.folder.glob(pattern))]

    def made_file(self, name: str, write: Callable[[Path], object]) -> Path:
        """A file that is made from the model: by the driver if that supplies it, and else once on this machine."""
        if (supplied := supply.installed.get(self.location)) and name in supplied.files:
            supplied.provide(self.folder, name)
            return self.folder / name
        return cached_file(name, write)

    @property
    def config(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "config.json").read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"the config.json of model {self.location} is damaged: {error}") from error

    @property
    def digest(self) -> str:
        """Of the weights and their configuration, so the same wherever they are kept."""
        if supplied := supply.installed.get(self.location):
            return _combined(supplied.files)
        return SUPPORTED[self.location].digest if self.location in SUPPORTED else digest_of(self.folder)

    @property
    def supported(self) -> Supported | None:
        """What is known of it, if it is one of the supported models or a copy of one."""
        digest = self.digest
        return next((model for model in SUPPORTED.values() if model.digest == digest), None)

    @property
    def encoder(self) -> Encoder | None:
        return model if isinstance(model := self.supported, Encoder) else None

    @property
    def revision(self) -> str:
        # A folder does not know its hub name, so other models go by their architecture.
        return f"{self.supported.label if self.supported else self.config.get('model_type')}@{self.digest}"


@cache
def digest_of(folder: Path) -> str:
    return _combined({path.name: sha256_of(path) for pattern in _NEEDED_FILES for path in folder.glob(pattern)})


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _combined(digests: Mapping[str, str]) -> str:
    weights = sorted(name for name in digests if name.endswith(".safetensors"))
    processor = [name for name in _PROCESSOR_CONFIGS if name in digests][:1]
    joined = "".join(digests[name] for name in (*weights, "config.json", *processor))
    return hashlib.sha256(bytes.fromhex(joined)).hexdigest()[:12]


@cache
def _folder(location: str) -> Path:
    folder = Path(location)
    if not folder.is_absolute():
        folder = _in_cache(location) or _download(location)
    elif not folder.is_dir():
        raise InputError(f"there is no model folder {location}; it must exist on the driver and on every worker")
    if missing := _missing(folder, _NEEDED_FILES):
        raise InputError(f"model {location} has no {missing}; use a transformers model with safetensors weights")
    return folder


def _missing(folder: Path, patterns: tuple[str, ...]) -> str | None:
    return next((pattern for pattern in patterns if not any(folder.glob(pattern))), None)


def _in_cache(name: str) -> Path | None:
    """A model that is in the cache is used as it is, with no request."""
    import huggingface_hub.constants

    pin = SUPPORTED.get(name)
    if pin:  # Its place is known, and the hub's client is slow to import.
        snapshots = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "snapshots")
        folder = snapshots / pin.commit
    else:
        try:
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=_WANTED_FILES, local_files_only=True))
        except (OSError, ValueError):
            return None
    # Another program may have cached only the files that it needed.
    needed = (*_NEEDED_FILES, pin.tokenizer_file) if isinstance(pin, Encoder) else _NEEDED_FILES
    return None if _missing(folder, needed) else folder


def _download(name: str) -> Path:
    from huggingface_hub import model_info, snapshot_download

    commit = SUPPORTED[name].commit if name in SUPPORTED else None
    try:
        model_info(name, timeout=_PATIENCE_SECONDS)  # With no network, the download would retry for half a minute.
        log.info("downloading %s, once", name)
        return Path(snapshot_download(name, revision=commit, allow_patterns=_WANTED_FILES))
    except Exception as error:  # The hub client, its HTTP library and the disk each have their own kinds.
        cause = first_line(error)
        raise (JobError if _may_pass(error) else InputError)(
            f"model {name} is not a folder here and could not be downloaded ({cause}). Check the name and the "
            f"connection, or run `hf download {name} --local-dir FOLDER` on a machine with internet, copy FOLDER "
            "here and give it as `--set embedding.model=FOLDER` or `--set content.detector=FOLDER`. "
            "`--families pixel,composition` needs no model."
        ) from error


def _may_pass(error: BaseException) -> bool:
    """Whether a later try could get the model: all but a wrong name, a refusal by the hub, and offline mode."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

    if isinstance(error, HfHubHTTPError):
        return error.response.status_code >= 500 or error.response.status_code in (408, 429)
    if isinstance(error, HFValidationError | OfflineModeIsEnabled | PermissionError):
        return False
    return error.__cause__ is None or _may_pass(error.__cause__)

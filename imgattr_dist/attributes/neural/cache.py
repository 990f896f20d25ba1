"""Files that are made once from a model and shared by every process on the machine."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from imgattr_dist.errors import InputError


def cached_file(name: str, write: Callable[[Path], object]) -> Path:
    """The file of this name in the machine's cache. If it is missing, `write` is called with a path."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    path = Path(HF_ASSETS_CACHE) / "imgattr" / name
    try:
        write_once(path, write)
    except OSError as error:
        raise InputError(f"cannot write {path} ({error}); set HF_ASSETS_CACHE to a writable folder") from error
    return path


def write_once(path: Path, write: Callable[[Path], object]) -> None:
    """One process writes a missing file while the others wait, and none ever sees a part of it."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.exists():
            partial = path.with_stem(f"{path.stem}.partial")
            write(partial)
            partial.replace(path)

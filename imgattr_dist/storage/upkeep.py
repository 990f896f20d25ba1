"""Going back to an earlier snapshot, and removing what no kept snapshot needs."""

import logging
import re
import time
from dataclasses import dataclass

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.storage.commit import Commit
from imgattr_dist.storage.health import check_parts
from imgattr_dist.storage.store import SNAPSHOTS, STAGING, Store, commit_key, new_folder, now
from imgattr_dist.version import __version__

log = logging.getLogger(__name__)

# Younger staged work may belong to a run that is going on, or that will be resumed.
STAGING_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Collected:
    """The numbers of the snapshots that `gc` kept and dropped, and how much it removed."""

    kept: list[int]
    dropped: list[int]
    files: int
    bytes: int


def roll_back(store: Store, to: int | None) -> Commit:
    """Publish a copy of an earlier snapshot as the newest. A copy, so that `gc` cannot pull it away."""
    current = store.current().commit
    number = current.parent if to is None else to
    if number is None:
        raise InputError(f"there is no snapshot before {current.number} to go back to")
    if number not in (numbers := store.numbers()):
        raise InputError(f"snapshot {number} is not kept; these are: {', '.join(map(str, numbers))}")
    following = current.number + 1
    folder = new_folder(following)
    try:
        earlier = store.read_commit(number)
        health = check_parts(store.objects, earlier)
        if health.damaged:
            problem = next(iter(health.damaged.values()))
            raise InputError(f"snapshot {number} is not whole: {problem}. Choose another with --to")
        store.copy_parts(health.whole, earlier.folder, folder)
    except FileNotFoundError:
        raise JobError(f"snapshot {number} was removed meanwhile; nothing has changed") from None
    changes = {"number": following, "folder": folder, "created": now(), "writer": __version__}
    commit = earlier.model_copy(update=changes | {"parts": tuple(health.whole), "summary": {"restored": number}})
    if not store.publish(commit):
        raise JobError("another run committed meanwhile; look at `imgattr status`, then roll back again")
    return commit


def collect_garbage(store: Store, keep: int, *, dry_run: bool = False) -> Collected:
    """Remove all but the `keep` newest snapshots and the newest whole one, and old staged work."""
    store.current()
    numbers = store.numbers()
    kept = numbers[-keep:]
    if numbers[:-keep] and (whole := _newest_whole(store, numbers)) and whole not in kept:
        log.warning("the newer snapshots are damaged, so snapshot %d stays; `imgattr status` says more", whole)
        kept = [whole, *kept]
    dropped = [number for number in numbers if number not in kept]
    folders = {store.read_commit(number).folder for number in kept}

    def is_dead(key: str) -> bool:
        # A folder numbered above the newest commit may still become a snapshot.
        match = re.match(rf"({SNAPSHOTS}/(\d+)-[0-9a-f]{{12}})/", key)
        return bool(match and int(match[2]) <= kept[-1] and match[1] not in folders)

    garbage = [entry for entry in store.objects.list(SNAPSHOTS) if is_dead(entry.key)]
    garbage += [entry for entry in store.objects.list(STAGING) if time.time() - entry.modified > STAGING_SECONDS]
    if not dry_run:
        # Commits go first, so that none ever names a folder with parts missing.
        store.remove(commit_key(number) for number in dropped)
        store.remove(entry.key for entry in garbage)
        store.objects.remove_empty_folders(SNAPSHOTS, is_dead)
    return Collected(kept, dropped, len(garbage), sum(entry.size for entry in garbage))


def _newest_whole(store: Store, numbers: list[int]) -> int | None:
    for number in reversed(numbers):
        if not check_parts(store.objects, store.read_commit(number)).damaged:
            return number
    return None

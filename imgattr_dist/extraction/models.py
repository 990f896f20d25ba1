"""The store as the place from which a cluster's workers get their models."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from imgattr_dist.attributes.family import Family
from imgattr_dist.attributes.neural.checkpoints import sha256_of
from imgattr_dist.attributes.neural.supply import Supply
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.extraction.tasks import FamilyVersions
from imgattr_dist.storage.locations import download, open_objects
from imgattr_dist.storage.objects import ObjectRefused, Objects
from imgattr_dist.storage.store import MODELS

log = logging.getLogger(__name__)


def share_models(versions: FamilyVersions, families: Sequence[Family], store: str) -> FamilyVersions:
    """Put the files that the store lacks there, each under its digest, and tell workers of them."""
    models: dict[str, dict[str, Path]] = defaultdict(dict)
    for location, paths in (family.model_files() for family in families if family.model_files):
        models[location] |= {path.name: path for path in paths}
    if not models:
        return versions
    objects = open_objects(store)
    try:
        sizes = {entry.key: entry.size for entry in objects.list(MODELS)}
        supplies = {location: _shelved(location, files, objects, sizes) for location, files in models.items()}
    except (InputError, ObjectRefused) as error:
        log.warning("%s, so each worker must fetch and convert the models itself", error)
        return versions
    return replace(versions, supplies=supplies)


def _shelved(location: str, files: Mapping[str, Path], objects: Objects, sizes: Mapping[str, int]) -> Supply:
    digests = {name: sha256_of(path) for name, path in files.items()}
    lacking = [name for name, path in files.items() if sizes.get(f"{MODELS}/{digests[name]}") != path.stat().st_size]
    if lacking:
        log.info("copying %s to %s/%s, once, for the workers", location, objects.url, MODELS)
    for name in lacking:
        with files[name].open("rb") as file:
            objects.upload(f"{MODELS}/{digests[name]}", file)
    return Supply(digests, partial(_fetch, objects.url))


def _fetch(store: str, digest: str, target: Path) -> None:
    objects = open_objects(store)
    key = f"{MODELS}/{digest}"
    try:
        download(objects, key, target)
    except FileNotFoundError:
        raise JobError(f"a worker cannot find the model file {store}/{key}: run again") from None
    if sha256_of(target) != digest:
        objects.remove(key)
        raise JobError(f"the model file {store}/{key} was damaged, and is removed: the next run puts it back")

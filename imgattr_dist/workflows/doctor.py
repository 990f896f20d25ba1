"""`doctor`: whether this machine, and some locations, are fit for a job."""

import io
import os
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import islice

from PIL import Image

from imgattr_dist.attributes.neural.cards.link import look_at_cards
from imgattr_dist.attributes.registry import build_families, expand_aliases
from imgattr_dist.engines import local_workers
from imgattr_dist.errors import InputError, JobError
from imgattr_dist.imaging.formats import UnreadableImage
from imgattr_dist.names import counted
from imgattr_dist.options import DoctorOptions
from imgattr_dist.options.fields import command
from imgattr_dist.runs.folder import RunFolder
from imgattr_dist.storage.health import Effort, check_parts
from imgattr_dist.storage.locations import connect
from imgattr_dist.storage.objects import USUAL, Access, Location, Objects
from imgattr_dist.storage.store import Snapshot, Store
from imgattr_dist.version import __version__
from imgattr_dist.workflows.extract import measure


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@command(DoctorOptions)
def doctor(options: DoctorOptions) -> list[Check]:
    """Each of `families` measures a test image, which fetches its models. By default only those with none do."""
    checks: dict[str, Callable[[], str]] = {"imgattr": _installation, "workers": _workers, "spark": _spark, "gpu": _gpu}
    checks |= {f"family {name}": partial(_family, name) for name in expand_aliases(options.families or ["pixel"])}
    checks |= {f"location {number}": partial(_location, place) for number, place in enumerate(options.locations, 1)}
    if options.access != USUAL:
        checks["location 1"] = partial(_images, options.locations[0], options.access)
    return [_run(name, check) for name, check in checks.items()]


def _run(name: str, check: Callable[[], str]) -> Check:
    try:
        return Check(name, True, check())
    except (InputError, JobError, UnreadableImage, ImportError) as error:
        return Check(name, False, str(error))


def _installation() -> str:
    return f"{__version__} on Python {platform.python_version()}, {platform.system()} {platform.machine()}"


def _workers() -> str:
    model_mb = sum(family.memory_mb for family in build_families(["default"]))
    return f"room for {local_workers(0)} here with pixel families, and {local_workers(model_mb)} with the default ones"


def _spark() -> str:
    if not find_spec("pyspark"):
        return 'not installed; only --engine spark needs it: pip install ".[spark]"'
    folder = os.path.join(os.environ["JAVA_HOME"], "bin") if "JAVA_HOME" in os.environ else None
    java = shutil.which("java", path=folder)
    return f"installed, with {java}" if java else "installed, but --engine spark also needs Java 17 or later"


def _gpu() -> str:
    cards = look_at_cards()
    return "; ".join([f"models run on {', '.join(cards.working) or 'the CPU'}", *cards.problems])


def _family(name: str) -> str:
    file = io.BytesIO()
    Image.radial_gradient("L").save(file, "PNG")
    values = measure(file.getvalue(), [name])
    return f"measured {counted(len(values), 'column')} of a test image"


def _location(location: Location) -> str:
    store = Store(location)
    if commit := store.latest():
        if damaged := list(check_parts(store.objects, commit, Effort.ALL).damaged.values()):
            more = f" (and {counted(len(damaged) - 1, 'more part')})" if damaged[1:] else ""
            raise JobError(f"{damaged[0]}{more}. {Snapshot(store.objects, commit).remedy}")
        store.check_exclusive_create()
        return f"{store.url} is a whole, writable store at snapshot {commit.number}, and commits there are safe"
    if purpose := RunFolder(location).purpose():
        return _run_folder(store.url, purpose)
    if _reads_a_file(store.objects):
        return f"{store.url} can be listed and read"
    return f"{store.url} can be reached, and is empty"


def _images(location: Location, access: Access) -> str:
    objects = connect(location, access)
    if not _reads_a_file(objects):
        raise InputError(f"there are no files in {objects.url}")
    return f"{objects.url} can be listed and read"


def _reads_a_file(objects: Objects) -> bool:
    """False if there is none. Raises if the first cannot be read."""
    for entry in islice(objects.list(blocked=lambda key, problem: None), 1):
        objects.fetch(entry.key, lambda head, size: False)
        return True
    return False


def _run_folder(url: str, purpose: str) -> str:
    from imgattr_dist.workflows.recommend import load_recommender
    from imgattr_dist.workflows.scoring_inputs import load_model

    load = load_model if purpose == "train" else load_recommender
    load(url)
    foreign = RunFolder(url).foreign_files()
    if foreign:
        raise JobError(f"in {url}, these are missing, changed or another model's: {', '.join(foreign)}")
    return f"{url} is a run whose model opens" + ("" if foreign is None else ", and its files are its model's own")

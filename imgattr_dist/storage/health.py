"""Whether a snapshot's parts are still what was written."""

from dataclasses import dataclass
from enum import Enum, auto

from imgattr_dist.storage.commit import Commit, Part
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import DamagedPart, checksum_of, parse_part, read_part, verified
from imgattr_dist.storage.store import overlapped


class Effort(Enum):
    """Which parts are read in full. Each effort notices a part that is missing, cut short or written over."""

    # Those whose token has changed.
    QUICK = auto()
    # Also those with no checksum yet, and all on a local disk, where bits can rot and leave the token as it was.
    USUAL = auto()
    ALL = auto()


@dataclass(frozen=True)
class Health:
    """`damaged` maps each part to a sentence that names it. `whole` parts that were read have gained a checksum."""

    whole: list[Part]
    damaged: dict[Part, str]


def check_parts(objects: Objects, commit: Commit, effort: Effort = Effort.USUAL) -> Health:
    tokens = {entry.key: entry.token for entry in objects.list(commit.folder)}
    read_all = effort is Effort.ALL or (effort is Effort.USUAL and "://" not in objects.url)

    def check(part: Part) -> Part | str:
        key = f"{commit.folder}/{part.file}"
        if part.token and part.token == tokens.get(key) and not read_all:
            return part
        try:
            if part.checksum:
                verified(objects, key, part.checksum)
            elif effort is Effort.QUICK:
                read_part(objects, key, [])
            else:
                data = objects.read(key)
                parse_part(data, f"{objects.url}/{key}")
                return part.model_copy(update={"checksum": checksum_of(data)})
        except FileNotFoundError:
            return f"{objects.url}/{key} is missing"
        except DamagedPart as error:
            return str(error)
        return part

    results = dict(zip(commit.parts, overlapped(check, commit.parts, 4), strict=True))
    whole = [result for result in results.values() if isinstance(result, Part)]
    return Health(whole, {part: result for part, result in results.items() if isinstance(result, str)})

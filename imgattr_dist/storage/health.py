"""Whether a snapshot's parts are still what was written."""

from dataclasses import dataclass
from enum import Enum, auto

from imgattr_dist.storage.commit import Commit, Part
from imgattr_dist.storage.objects import Objects
from imgattr_dist.storage.parts import DamagedPart, check_shape, checksum_of, parse_part, read_part, schema_of, verified
from imgattr_dist.storage.store import commit_key, overlapped, tokens_in


class Effort(Enum):
    """Which parts are read in full. Each effort notices a part that is missing, cut short or written over."""

    # Those whose token has changed.
    QUICK = auto()
    # Also those with no checksum yet, and all on a local disk, where bits can rot and leave the token as it was.
    USUAL = auto()
    ALL = auto()


@dataclass(frozen=True)
class Health:
    """`damaged` maps each part to a sentence that names it. `whole` ones have new tokens, and checksums if read."""

    whole: list[Part]
    damaged: dict[Part, str]


def check_parts(objects: Objects, commit: Commit, effort: Effort = Effort.USUAL) -> Health:
    """Sort a snapshot's parts into whole and damaged ones."""
    tokens = tokens_in(objects, commit.folder)
    schema = schema_of(commit.families)
    read_all = effort is Effort.ALL or (effort is Effort.USUAL and "://" not in objects.url)

    def check(part: Part) -> Part | str:
        key, token = commit.key_of(part), tokens.get(part.file)
        url = f"{objects.url}/{key}"
        trusted = token is not None and token == part.token and not read_all
        part = part.model_copy(update={"token": token})
        if trusted:
            return part
        try:
            if effort is Effort.QUICK and not part.checksum:
                read_part(objects, key, [])
                return part
            data = verified(objects, key, part.checksum, witnesses=[commit_key(commit.number)])
            if not part.checksum:
                check_shape(parse_part(data, url), part.rows, schema, url)
                return part.model_copy(update={"checksum": checksum_of(data)})
        except FileNotFoundError:
            return f"{url} is missing"
        except DamagedPart as error:
            return str(error)
        return part

    results = dict(zip(commit.parts, overlapped(check, commit.parts, 4), strict=True))
    whole = [result for result in results.values() if isinstance(result, Part)]
    return Health(whole, {part: result for part, result in results.items() if isinstance(result, str)})

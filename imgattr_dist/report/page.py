"""Templates, with every value escaped, and the parts and number formats that they share."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from imgattr_dist.insights.wording import amount, difference, interval, levels, noun_of, places
from imgattr_dist.names import counted, listed
from imgattr_dist.report.thumbnails import Thumbnails, load_thumbnails
from imgattr_dist.storage.store import Snapshot
from imgattr_dist.version import __version__


class Answer(NamedTuple):
    """A question of the first screen. `short` answers it in a few words, or is empty, and `sentences` go on."""

    question: str
    short: str
    sentences: list[str]


class Card(NamedTuple):
    """A picture, with a `caption` under it. Its `facts` are names and values, which show when it is opened."""

    image: str
    caption: str = ""
    facts: Sequence[tuple[str, str]] = ()
    badge: str = ""


class Strip(NamedTuple):
    caption: str
    cards: list[Card]


def probability(value: float) -> str:
    """A p or q value, to three decimals."""
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


_environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
_environment.filters |= {
    "amount": amount,
    "counted": counted,
    "difference": difference,
    "interval": interval,
    "levels": levels,
    "listed": listed,
    "noun": noun_of,
    "places": places,
    "probability": probability,
    "percent": "{:.0%}".format,
    "thousands": "{:,.0f}".format,
}


def render(template: str, snapshot: Snapshot, **context: Any) -> bytes:
    """A page from `templates/`, as UTF-8, with the pictures of the `snapshot` that it shows."""
    script = files(__package__).joinpath("templates/page.js").read_text("utf-8")
    # The page's policy lets this one script run, and no other.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    context |= {"version": __version__, "snapshot": snapshot, "script": script, "script_digest": digest}
    page = _environment.get_template(template)
    # A first pass tells which pictures to read.
    pictured: list[str] = []
    page.render(context, pictured=pictured, thumbnails=Thumbnails())
    return page.render(context, pictured=[], thumbnails=load_thumbnails(snapshot, Counter(pictured))).encode()

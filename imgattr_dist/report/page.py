"""Templates, with every value escaped, and the number formats that they share."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from imgattr_dist.insights.wording import amount, difference, interval
from imgattr_dist.names import listed
from imgattr_dist.version import __version__


def two_places(value: float | None) -> str:
    return "" if value is None else f"{round(value, 2) + 0.0:.2f}".replace("-", "\N{MINUS SIGN}")


_environment = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_environment.filters |= {
    "amount": amount,
    "signed": lambda value: amount(value, "+"),
    "difference": difference,
    "interval": interval,
    "listed": listed,
    "two": two_places,
    "percent": "{:.0%}".format,
    "thousands": "{:,.0f}".format,
}


def render(template: str, **context: Any) -> bytes:
    """A page from `templates/`, as UTF-8."""
    return _environment.get_template(template).render(version=__version__, **context).encode()

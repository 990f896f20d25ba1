"""What commands have in common: how they are declared, their shared options, and what they give back."""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

from imgattr_dist.progress import Progress

# Options that were not given are absent, so each default is written once, in the workflow.
Arguments = dict[str, Any]


class Output(NamedTuple):
    """`data` is printed with --json, and `lines` otherwise."""

    data: dict[str, Any]
    lines: list[str]
    code: int = 0


class Commands:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._choices = parser.add_subparsers(metavar="COMMAND", required=True)

    def add(
        self, name: str, summary: str, handler: Callable[[Arguments, Progress], Output], *places: str
    ) -> argparse.ArgumentParser:
        """`places` are the positional arguments, such as STORE."""
        parser = self._parser(name, summary)
        parser.set_defaults(handler=handler)
        for place in places:
            parser.add_argument(place.lower(), metavar=place)
        parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")
        return parser

    def group(self, name: str, summary: str) -> "Commands":
        return Commands(self._parser(name, summary))

    def _parser(self, name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return self._choices.add_parser(
            name, help=summary, description=description, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine", choices=("dask", "spark", "inline"), help="where images are measured (default: dask)"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="local workers (default: as cores and memory allow)")
    parser.add_argument("--address", metavar="URL", help="a Dask scheduler or a Spark master, instead of local workers")


def add_settings_option(parser: argparse.ArgumentParser) -> None:
    about = "a family's setting, such as content.detector=FOLDER"
    parser.add_argument("--set", dest="settings", action=_Setting, metavar="FAMILY.NAME=VALUE", help=about)


class _Setting(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, text: Any, *_: Any) -> None:
        key, _equals, value = text.partition("=")
        family, _dot, name = key.partition(".")
        if not (family and name and value):
            parser.error(f"--set takes FAMILY.NAME=VALUE, not {text!r}")
        vars(namespace).setdefault(self.dest, {}).setdefault(family, {})[name] = value

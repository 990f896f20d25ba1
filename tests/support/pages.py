"""Pages as tests read them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from bs4 import BeautifulSoup

MARKUP = "<img src=x onerror=alert(document)></script>\"'$\\frac{{a*b}}$"
LONG = "Outcome_of_the_marketplace_quality_review_of_this_listing"
RUNS = ["score", "within", "votes", "classes", "noise", "studied"]
KINDS = [*RUNS, "recommendation", "matches", "audited"]

_NUMBER = re.compile(r"(?<![\w/.@,-])([+\N{MINUS SIGN}]?)(\d[\d,]*(?<!,))(?:\.(\d+))?(%?)(?![\w@]|\.jpg)")


@dataclass
class Made:
    """A page, and a `table` of what went into it."""

    path: Path
    table: pd.DataFrame

    def soup(self):
        return BeautifulSoup(self.path.read_text(), "html.parser").main

    def csv(self, name):
        return pd.read_csv(self.path.with_name(f"{name}.csv"))

    @property
    def metrics(self):
        return json.loads(self.path.with_name("metrics.json").read_text())


def words(element):
    return " ".join(element.get_text(" ").split())


def numbers_in(element):
    """Each as its value, and the half of its last digit by which it may have been rounded."""
    for sign, whole, decimals, percent in _NUMBER.findall(words(element)):
        unit, value = 0.01 if percent else 1, float(f"{whole.replace(',', '')}.{decimals}")
        yield value * unit * (-1 if sign == "\N{MINUS SIGN}" else 1), unit * 0.5001 * 10 ** -len(decimals)


def tick_off(element, *expected):
    """Assert that these are all of an element's numbers, and empty it, so that any that nobody checked stand out."""
    found = list(numbers_in(element))
    assert len(found) == len(expected), (words(element), expected)
    for (value, rounding), truth in zip(found, expected, strict=True):
        assert abs(value - truth) <= rounding, (words(element), expected)
    element.clear()

"""The docs' commands are run as they stand, and their links and generated page are current."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from docs import generate
from tests.support.clicks import clicks
from tests.support.data import blotches, encoded
from tests.support.running import BIN, ROOT
from tests.support.stores import write_sheet

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(language, code, folder):
    command = ["bash", "-euc", code] if language == "sh" else [sys.executable, "-c", code]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, f"{code}\n{result.stderr}"
    return result.stdout


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the pages ask their reader to bring."""
    folder = tmp_path_factory.mktemp("desk")
    keys = [f"{('shoes', 'bags')[number % 2]}/{number:03d}.jpg" for number in range(32)]
    for number, path in enumerate([*(f"photos/{key}" for key in keys), "new-photos/001.jpg"]):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(encoded(np.uint8(blotches(number, (128, 24)) * (0.3 + number / 50)), "JPEG"))
    write_sheet(folder / "ratings.csv", image=keys, rating=range(32), shoot=np.arange(32) % 16)
    return folder


def test_the_first_job_page(desk, bucket):
    outputs = [run(language, code, desk) for language, code in blocks("docs/first-job.md")]
    assert "hats" in outputs[-1] and "Verdict: signal" in "".join(outputs)
    assert (desk / "scores.csv").read_text().count("001.jpg") == 1


@pytest.mark.slow
def test_the_clicks_page(tmp_path):
    """Within a listing the brightest of three photos wins, in both months."""
    random, rows = np.random.default_rng(0), np.arange(72)
    keys = [f"shoes/sku{row // 3}-{row % 3}.jpg" for row in rows]
    (tmp_path / "catalogue/shoes").mkdir(parents=True)
    for row, key in enumerate(keys):
        (tmp_path / "catalogue" / key).write_bytes(encoded(np.uint8(blotches(row) * (0.4 + row % 3 / 4)), "JPEG"))
    rows = np.tile(rows, 2)
    facts = {"listing": rows // 3, "seller_id": 10_000 + rows // 9, "date": np.repeat(["2026-11-15", "2026-12-15"], 72)}
    write_sheet(tmp_path / "clicks.csv", image=keys * 2, **clicks(random, 0.4 * (rows % 3), **facts))
    said = "".join(run(language, code, tmp_path) for language, code in blocks("docs/clicks.md"))
    assert "24 covers picked" in said and "cover: sku12-2.jpg" in said and "No effect has clearly changed" in said


@pytest.mark.slow
def test_the_readme(desk):
    (_, setting_up), *rest = blocks("README.md")
    targets = re.findall(r"^make (\w+)", setting_up, re.MULTILINE)
    planned = subprocess.run(
        ["make", "--dry-run", *targets], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    assert "imgattr demo" in planned and "pytest" in planned  # Both are run by other tests, or are this one.
    assert "1 scored" in "".join(run(language, code, desk) for language, code in rest)


def test_the_attribute_reference_is_current():
    assert generate.PAGE.read_text(encoding="utf-8") == generate.page(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

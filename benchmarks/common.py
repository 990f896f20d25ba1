"""What the benchmarks share: where data and results lie, and the stores of the public sets."""

import json
import os
from pathlib import Path

from imgattr_dist.attributes.neural.supported import SIGLIP

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("IMGATTR_SHARED", ROOT.parent / "shared"))
DATA = SHARED / "data"
OUT = ROOT / "out" / "bench"


def store_of(name, families="default", workers=None, encoder=SIGLIP):
    """The store of a public set, brought up to date. It is kept between runs, so each family is measured once."""
    from imgattr_dist import extract

    store = OUT / "stores" / (name if encoder == SIGLIP else f"{name}-{Path(encoder).name}")
    how = {"engine": "inline" if workers == 1 else "dask", "workers": workers}
    how |= {} if encoder == SIGLIP else {"settings": {"embedding": {"model": encoder}}}
    extract(DATA / name / "images", store, families=families.split(","), **how)
    return store


def linked(paths, folder):
    """A new folder of links to these photos, named by their places in the list."""
    folder.mkdir()
    for number, path in enumerate(paths):
        (folder / f"{number}.jpg").symlink_to(path)
    return folder


def record(name, figures):
    """Print a benchmark's figures and keep them in out/bench/NAME.json."""
    text = json.dumps(figures, indent=2, default=float)
    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / f"{name}.json").write_text(text)
    print(f"== {name}\n{text}", flush=True)

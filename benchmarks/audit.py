"""The audit on real photos with planted damage, beside cleanvision; and whether a damaged copy becomes the cover."""

import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from benchmarks.common import DATA, OUT, record, store_of
from imgattr_dist import audit, extract, pick, score, train
from imgattr_dist.attributes.neural.supported import SIGLIP_2
from tests.support import damage
from tests.support.damage import saved

COLLECTIONS = ("oasis", "voc", "houses")
PHOTOS_A_COLLECTION = 40
ORIGINAL, COPY, SOUND = "original", "copy", "sound"
MARKS = ["watermarked", "blank", SOUND]
CLEANVISION = {
    "blurred": "blurry",
    "dark": "dark",
    "overexposed": "light",
    "small": "odd_size",
    "blank": "low_information",
}


def variants(random):
    """By fault and strength, a function from a photo to a file."""

    def each(name, strengths, make):
        return {f"{name} {one}": lambda photo, one=one: saved(make(photo, one)) for one in strengths}

    def marked(style):
        return each(style, (0.35, 0.6), lambda photo, opacity: damage.watermarked(photo, style, opacity, random))

    return {
        "blurred": each("gaussian", (2, 4, 8), damage.blurred)
        | each("defocus", (4,), damage.defocused)
        | each("shake", (15,), lambda photo, length: damage.shaken(photo, length, random)),
        "dark": each("gain", (0.15, 0.25, 0.35), lambda photo, gain: damage.levelled(photo, lambda v: v * gain)),
        "overexposed": each("gain", (2.5, 3, 4), lambda photo, gain: damage.levelled(photo, lambda v: v * gain))
        | each("white", (0.5, 0.7), lambda photo, share: damage.levelled(photo, lambda v: v + (255 - v) * share)),
        "small": each("pixels", (64, 100, 160), damage.shrunk)
        | each("bicubic", (3,), damage.enlarged)
        | each("lanczos", (5,), lambda photo, factor: damage.enlarged(photo, factor, Image.Resampling.LANCZOS)),
        "compressed": {f"quality {q}": lambda photo, q=q: saved(photo, q) for q in (5, 15)}
        | each("saved again after", (8, 15), damage.resaved),
        "watermarked": marked("tiled") | marked("centre") | marked("band") | marked("corner"),
        "blank": {
            "one colour": lambda photo: saved(damage.blank(photo.size, random)),
            "placeholder": lambda photo: saved(damage.placeholder(photo.size, random)),
        },
        "unreadable": {"cut short": lambda photo: saved(photo)[:4000]},
        COPY: each("resized", (250,), damage.shrunk)
        | each("cropped", (0.05, 0.15), lambda photo, share: damage.cropped(photo, share, random))
        | {
            "quality 40": lambda photo: saved(photo, 40),
            "mirrored": lambda photo: saved(ImageOps.mirror(photo)),
            "all four": lambda photo: saved(
                damage.shrunk(ImageOps.mirror(damage.cropped(photo, 0.1, random)), 250), 60
            ),
        },
        SOUND: {
            make.__name__: lambda photo, make=make: saved(make(photo, random))
            for make in (damage.on_white, damage.soft_background, damage.banner)
        },
    }


def plant(folder):
    """Each strength is done to a random half of the photos. Files that are there already stay, as does their store."""
    random, rows = np.random.default_rng(1), []

    def add(kind, strength, photo, data):
        path = folder / kind / strength / f"{photo}.jpg"
        if not (path.exists() and path.read_bytes() == data):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        rows.append({"image": str(path.relative_to(folder)), "kind": kind, "strength": strength, "photo": photo})

    for name in COLLECTIONS:
        paths = random.choice(sorted((DATA / name / "images").rglob("*.jpg")), PHOTOS_A_COLLECTION, replace=False)
        for number, path in enumerate(paths):
            add(ORIGINAL, name, f"{name}{number}", path.read_bytes())
        for kind, makers in variants(random).items():
            for strength, make in makers.items():
                for number in random.permutation(len(paths))[::2]:
                    add(kind, strength, f"{name}{number}", make(Image.open(paths[number]).convert("RGB")))
    return pd.DataFrame(rows).set_index("image")


def shares(hits, files):
    """By kind, and by its strengths."""
    return {
        kind: {"all": hits[own.index].mean()} | hits[own.index].groupby(own.strength).mean().to_dict()
        for kind, own in files.groupby("kind")
    }


def by_cleanvision(folder):
    from cleanvision import Imagelab

    started = time.perf_counter()
    with redirect_stdout(StringIO()):
        lab = Imagelab(filepaths=[str(path) for path in folder.rglob("*.jpg") if "unreadable" not in path.parts])
        lab.find_issues(verbose=False)
    seconds = time.perf_counter() - started
    sets = [*lab.info["near_duplicates"]["sets"], *lab.info["exact_duplicates"]["sets"]]
    mates = {(one, other) for members in sets for one in members for other in members}
    issues = lab.issues.rename(index=lambda path: str(Path(path).relative_to(folder)))
    return issues[[f"is_{name}_issue" for name in CLEANVISION.values()]].any(axis=1), mates, seconds


def covers(run, store, files):
    """Sets of two, the original and one damaged copy; and sets of the original and one copy of each kind of damage."""
    damaged, originals = files[~files.kind.isin([ORIGINAL, COPY, SOUND])], files[files.kind == ORIGINAL]
    both = pd.DataFrame({"image": [*damaged.index, *damaged.original], "listing": [*damaged.index] * 2})
    one_of_each = damaged.groupby(["photo", "kind"]).sample(random_state=0)
    whole = pd.concat([one_of_each, originals]).reset_index().assign(listing=lambda rows: rows.photo)
    lost = {}
    for name, sheet in (("pairs", both), ("whole_sets", whole[["image", "listing"]])):
        ranked = pick(run, store, sheet=sheet, within="listing").to_pandas()
        first = ranked[ranked["rank"] == 1].set_index("set").image
        lost[name] = ~first.isin(originals.index)
    scores = score(run, store).to_pandas().set_index("image")
    return {
        "damaged_cover": {name: won.mean() for name, won in lost.items()},
        "pairs_by_kind": lost["pairs"].groupby(damaged.kind).mean().to_dict(),
        "by_score_alone": np.mean(scores.score[damaged.index].to_numpy() > scores.score[damaged.original].to_numpy()),
    }


def watermarks_by(encoder, folder):
    """The share flagged as watermarked, and as blank, with another model for the embedding."""
    store, families = OUT / "stores" / f"damaged-{Path(encoder).name}", "quality,embedding"
    extract(folder, store, families=families, categories=MARKS, settings={"embedding": {"model": encoder}})
    stores = {name: store_of(name, "pixel,quality,concepts", encoder=encoder) for name in COLLECTIONS}
    figures = {}
    for name, own in (stores | {"damaged": store}).items():
        found = audit(own, OUT / "audits" / own.name).table.to_pandas()
        flags = pd.DataFrame({fault: found.faults.str.contains(fault) for fault in ("watermarked", "blank")})
        figures |= flags.groupby(found.category).mean().T.to_dict() if own == store else {name: dict(flags.mean())}
    return figures


def main():
    folder, store, figures = OUT / "damaged", OUT / "stores" / "damaged", {"sound_flagged": {}}
    files = plant(folder)
    files["original"] = files.photo.map(files[files.kind == ORIGINAL].reset_index().set_index("photo").image)
    extract(folder, store, families="default", allow_removals=True)
    found = audit(store, OUT / "audits" / "damaged").table.to_pandas().set_index("image").loc[files.index]
    theirs, mates, their_seconds = by_cleanvision(folder)

    copies, faulty = files[files.kind == COPY], files[~files.kind.isin([COPY, SOUND, ORIGINAL])]
    named = pd.Series([kind in faults for kind, faults in zip(files.kind, found.faults, strict=True)], files.index)
    groups = found.duplicate_group
    grouped = pd.Series(groups[copies.index].to_numpy() == groups[copies.original].to_numpy(), copies.index)
    mated = copies.apply(lambda row: (str(folder / row.name), str(folder / row.original)) in mates, axis=1)
    figures["named_rightly"] = shares(named, faulty) | shares(grouped, copies)
    figures["any_fault"] = shares(found.faults != "", files[files.kind.isin([SOUND, ORIGINAL])])
    figures["groups_that_mix_photos"] = int(
        (files.photo[~found.faults.str.contains("blank")].groupby(groups).nunique() > 1).sum()
    )
    figures["cleanvision_any_fault"] = {
        kind: own["all"] for kind, own in shares(theirs, files.loc[theirs.index]).items()
    }
    figures["cleanvision_copies"] = shares(mated, copies)[COPY]

    for name in COLLECTIONS:
        summary = audit(store_of(name), OUT / "audits" / name).summary
        counts = {fault: count for fault, count in summary.faults.items() if count}
        figures["sound_flagged"][name] = {"share": summary.faulty / summary.images, "images": summary.faulty} | counts
        figures["sound_flagged"][name]["cleanvision"] = by_cleanvision(DATA / name / "images")[0].mean()

    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        extract(folder, f"{scratch}/store", families="quality")
        audit(f"{scratch}/store", f"{scratch}/audit")
        figures["seconds"] = {"files": len(files), "ours": time.perf_counter() - started, "cleanvision": their_seconds}
    run, labels = OUT / "audits" / "run", DATA / "oasis" / "labels.csv"
    train(store_of("oasis"), labels, run, target="beauty", group="theme", families="default")
    figures["covers"] = covers(run, store, files)
    figures["siglip_2"] = watermarks_by(SIGLIP_2, folder)
    record("audit", figures)


if __name__ == "__main__":
    main()

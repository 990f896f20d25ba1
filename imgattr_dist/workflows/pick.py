"""`pick`: the best photo of each listing."""

import logging
from collections.abc import Mapping, Set

import pyarrow as pa

from imgattr_dist.errors import InputError
from imgattr_dist.options import PickOptions
from imgattr_dist.options.fields import command
from imgattr_dist.runs.covers import Chooser, Photos
from imgattr_dist.sheets.sheet import LeftOut
from imgattr_dist.workflows.score import write_ranking
from imgattr_dist.workflows.scoring_facts import categorised, keys_of_images, read_facts, warn_of_unknown_categories
from imgattr_dist.workflows.scoring_inputs import find_images, usable_model

log = logging.getLogger(__name__)


@command(PickOptions)
def pick(options: PickOptions) -> pa.Table:
    """Rank the photos of each set, and give `set`, `image`, `rank`, `score` and `faults` as an Arrow table.

    Rank 1 is the cover, and a file that cannot be read has none. A photo with a fault that the training images
    hardly had goes after the sound ones, whatever its score. With `out`, also write the table there as CSV.

    >>> pick("run", "photos", key_pattern="^([^/]+)/").to_pylist()[0]
    {'set': 'sku1', 'image': 'sku1/3.jpg', 'rank': 1, 'score': 0.041, 'faults': ''}
    """
    model = usable_model(options.run)
    images = find_images(model, options)
    chooser = Chooser(model, model.screen(images.families, options.thresholds), options.best)
    if model.card.picks_by_chance and model.card.verdict == "signal":
        log.warning("within the sets that it was tested on, this run's model did not pick clearly better than chance")
    if model.pipeline.pooled and not model.pipeline.within:
        log.warning(
            "a listing's photos shared one label in training, so this run has not learned which makes the better "
            "cover: each is only the photo with the best predicted %s. For covers, train on each photo's own clicks",
            model.target.name,
        )
    facts = read_facts(options, images, options.within)
    memberships = facts.memberships
    if options.key_pattern:
        memberships = [(key, image) for image, key in keys_of_images(images.names(), options.key_pattern).items()]
    elif not memberships:
        raise InputError(f"no row of the sheet has both a known image and a value in {options.within!r}")

    def scored(wanted: Set[str], categories: Mapping[str, str] | str) -> Photos:
        batches = [
            chooser.scored(categorised(model, rows, images.source, categories)) for rows in images.batches(wanted)
        ]
        if not any(len(batch.images) for batch in batches):
            raise InputError(f"there are no images in {options.images!s}")
        return Photos.joined(batches)

    photos = scored({image for _, image in memberships}, options.category or facts.categories)
    if strays := chooser.strays(memberships, photos):
        photos = Photos.joined([photos.without(strays), scored(strays.keys(), strays)])
    warn_of_unknown_categories(model, pa.chunked_array([photos.categories], pa.string()))
    ranked = chooser.ranked(memberships, photos)
    _warn_of_no_choice(memberships, ranked)
    write_ranking(ranked, options.out)
    return ranked


def _warn_of_no_choice(memberships: list[tuple[str, str]], ranked: pa.Table) -> None:
    ranks = ranked["rank"].to_pylist()
    covered = {name for name, rank in zip(ranked["set"].to_pylist(), ranks, strict=True) if rank == 1}
    uncovered = sorted({name for name, _ in memberships} - covered)
    subject = "set has" if len(uncovered) == 1 else "sets have"
    for item in LeftOut.of(f"{subject} no readable photo, and so no cover", uncovered):
        log.warning("%s", item)
    if len(covered) > 1 and 2 not in ranks:
        log.warning("no set has two photos, so there was nothing to choose")

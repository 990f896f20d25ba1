"""Which labels stay together in a fold, which are compared with each other, and which are one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imgattr_dist.arrays import Integers, Mask, codes_of, paired
from imgattr_dist.errors import InputError
from imgattr_dist.learning.data.dataset import MIN_GROUPS, MIN_IMAGES, Dataset, follows_category
from imgattr_dist.learning.data.groups import small_sets
from imgattr_dist.learning.data.labels import Labels
from imgattr_dist.learning.data.sets import MIN_SETS, codes_of_names, differing, share_their_labels, worth_pooling

# An image that is in this many times as many sets as most are is a champion, as the control photo of every test is.
_CHAMPION_RATIO = 10

Links = Sequence[tuple[Integers, Integers]]


class Grouping(NamedTuple):
    """Each has an entry for every label. See `Dataset`."""

    groups: Integers
    names: np.ndarray
    sets: Integers | None
    champions: Integers | None


def group_labels(
    labels: Labels, image_of: Integers, categories: np.ndarray, groups_of_images: Callable[[Links], Integers]
) -> Grouping:
    """`image_of` numbers each label's image. `groups_of_images` joins linked images, and their near-duplicates."""
    is_within = labels.question.is_within
    links = list(labels.links)
    by_category = labels.group_by_category or (not is_within and _categories_are_items(labels, codes_of(categories)))
    if by_category:
        links.append((np.arange(len(categories)), codes_of(categories)))
    set_names = labels.sets
    if set_names is None and (by_category or is_within):
        set_names = categories
    sets = None if set_names is None else codes_of_names(set_names)
    is_champion = _is_champion(image_of, sets) if sets is not None and is_within else np.zeros(len(image_of), bool)

    links = [(image_of[rows[~is_champion[rows]]], codes[~is_champion[rows]]) for rows, codes in links]
    if sets is not None and is_within:
        links.append(small_sets(image_of[~is_champion], sets[~is_champion], 1 / MIN_GROUPS))
    groups = groups_of_images(links)[image_of]
    champions = None
    if sets is not None and is_champion.any():
        # Held out with all its sets, a champion would leave the others nothing to be compared with.
        group_of_set = groups.max() + 1 + np.arange(sets.max() + 1)
        group_of_set[sets[~is_champion]] = groups[~is_champion]
        groups = np.where(is_champion, group_of_set[sets], groups)
        champions = np.where(is_champion, image_of, -1)
    numbers = np.char.add("#", (groups + 1).astype(str)).astype(object)
    names = numbers if set_names is None else np.where(set_names == "", numbers, set_names)
    return Grouping(groups, names, sets, champions)


def _is_champion(image_of: Integers, sets: Integers) -> Mask:
    counts = np.bincount(image_of[np.unique(paired(image_of, sets), return_index=True)[1]])
    return (counts >= _CHAMPION_RATIO * np.median(counts))[image_of]


def _categories_are_items(labels: Labels, categories: Integers) -> bool:
    """Many folders with a label each are products or houses. Telling them apart would say nothing of a new one."""
    _, first = np.unique(categories, return_index=True)
    if len(first) < MIN_GROUPS or not follows_category(labels.observed, categories):
        return False
    # A class that only one folder has could not be learned with that folder held out.
    return labels.target.can_spare_any_row(labels.observed[first])


def with_sets_and_bags(data: Dataset) -> Dataset:
    """Keeps the sets if labels differ within them, and the bags if they hold several images. A set may be a bag."""
    if data.interest_block.any():
        return replace(data, sets=None, bags=None)
    if data.sets is not None:
        data = _with_compared_sets(data, codes_of(data.sets))
    return data if data.bags is not None and worth_pooling(data.bags) else replace(data, bags=None)


def _with_compared_sets(data: Dataset, sets: Integers) -> Dataset:
    images = codes_of(data.images)
    differing_sets = int(differing(data.observed, sets, images).sum())
    if data.question.is_within:
        are_large = differing_sets and len(data) >= MIN_IMAGES * differing_sets
        if differing_sets < MIN_SETS and not are_large and data.wins is None:
            problem = f"the target differs between the images of only {differing_sets} values of {data.question.sets!r}"
            raise InputError(
                f"{problem}, and --within needs {MIN_SETS}: leave it out, or name a column that they share"
            )
        return replace(data, sets=sets)
    # Each period is looked at alone, as a house may have one price in each.
    at_one_time = sets if data.latest is None else paired(sets, data.latest.astype(int))
    if share_their_labels(data.observed, at_one_time, images):
        return replace(data, sets=None, bags=at_one_time)
    if differing_sets < MIN_SETS:
        return replace(data, sets=None)
    # With a folder for each set, holding the category equal would hide all that sets the sets apart.
    if paired(sets, data.category_codes).max() + 1 == len(np.unique(data.category_codes)):
        data = replace(data, category_codes=np.zeros(len(data), int))
    return replace(data, sets=sets)

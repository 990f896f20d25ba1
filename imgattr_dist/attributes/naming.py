"""How the built-in attributes are spoken of: which have plain names, and which a photographer can change."""

import re

from imgattr_dist.attributes.neural.vocabulary import Concept

# Names that a reader can check by eye. Where the data cannot tell two attributes apart, one of these leads.
_PLAIN = re.compile(
    "light|saturation_mean|value_sd|colourfulness|black|white|grey|pink|brown|red|orange|yellow|green|blue"
    "|purple|edges|size|aspect|symmetry_left_right|negative_space|sharpness|noise|lab_b_mean|congestion|subject_area"
    "|quality_blur|quality_backdrop|quality_white_outline|face_area|.*_count"
)
_OF_THE_SUBJECT = re.compile(".*_count|(?!subject|face|object).*_area")
# At their extremes the detector has found only some speck near an edge, which a reader cannot see.
_UNTRUE = re.compile("(subject|object)_(x|y|offset)")
_GROUPS_OF_THE_SHOT = {"light", "technique", "layout", "photo_kinds"}
# In these groups, a phrase with such a word is a kind of image and not something in it.
_GROUPS_OF_KINDS = {"technique", "style", "art", "photo_kinds", "interface", "advertising"}
_KIND = re.compile(
    r"\b(photo|shot|snapshot|selfie|portrait|image|still|footage|screenshot|render|painting|drawing|sketch|print"
    r"|illustration|art|ad|advertisement|poster|cover|page|website|app)\b"
)


def is_plain(attribute: str) -> bool:
    """Whether a reader can check it by eye."""
    return bool(_PLAIN.fullmatch(attribute))


def follows_its_name(attribute: str) -> bool:
    """Whether the images at its extremes look as its label says."""
    return not _UNTRUE.fullmatch(attribute)


def is_of_the_file(attribute: str) -> bool:
    """Whether it is a file's size or shape, which often only marks the camera or the source."""
    return attribute in ("size", "aspect")


def is_count(attribute: str) -> bool:
    """Its label is then a plural, such as "people"."""
    return attribute.endswith("_count")


def measure_is_of_the_shot(attribute: str) -> bool:
    """Whether it can be changed while the subject stays the same."""
    return not _OF_THE_SUBJECT.fullmatch(attribute)


def concept_is_of_the_shot(concept: Concept) -> bool:
    """Whether it tells how a photo was taken, and not what is in it."""
    return concept.group in _GROUPS_OF_THE_SHOT


def clause_of(concept: Concept) -> str:
    """Follows the word "Images"."""
    is_kind = concept.group in _GROUPS_OF_KINDS and _KIND.search(concept.phrase)
    return concept.clause or f"that {'look like' if is_kind else 'show'} {concept.phrase}"

"""The principles of art, after Zhao et al. (2014): balance, emphasis, harmony, variety, gradation and movement."""

from collections.abc import Iterator
from itertools import product

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels import art
from imgattr_dist.attributes.kernels.hsv import CHANNEL_NAMES, COLOUR_NAMES
from imgattr_dist.attributes.kernels.thumbnails import thumbnail
from imgattr_dist.imaging.picture import Picture

# A column's name within its principle, its label, its description and its unit.
Row = tuple[str, str, str, str]

_SHARE = "0 to 1"
_TINTS = {"a": "green-red tint", "b": "blue-yellow tint"}


def _balance() -> Iterator[Row]:
    planes = {"v": "brightness", "s": "saturation", "e": "edges"}
    axes = ("vertical", "horizontal", "falling diagonal", "rising diagonal")
    for (key, plane), axis in product(planes.items(), axes):
        description = f"1 less the mean change in {plane} when the image is mirrored about its {axis} axis."
        yield f"{key}_mirror_{axis.split()[0]}", f"symmetry of {plane} about the {axis} axis", description, _SHARE
    for (key, plane), degrees in product(planes.items(), art.TURNS):
        description = f"1 less the mean change in {plane} when the central disc is turned by {degrees} degrees."
        yield f"{key}_turn_{degrees}", f"symmetry of {plane} under a {degrees}-degree turn", description, _SHARE
    for start in range(0, 360, 360 // art.SECTORS):
        where = f"{start} to {start + 360 // art.SECTORS} degrees anticlockwise from the right of the centre"
        description = f"The share of the central disc's edge strength that lies {where}; 0 for a flat image."
        yield f"sector_{start}", f"detail {where}", description, _SHARE


def _emphasis() -> Iterator[Row]:
    statistics = (
        ("sd", "variation in {} across the frame", "standard deviation"),
        ("range", "contrast between the extremes of {}", "range"),
        ("step", "contrast in {} between adjoining areas", "mean step between neighbours"),
    )
    for key, plane in {"v": "brightness", "s": "saturation", "warmth": "warmth", **_TINTS}.items():
        for name, label, statistic in statistics:
            description = f"The {statistic} of {plane} over the cells of an 8x8 grid."
            yield f"{key}_{name}", label.format(plane), description, "0 or more"
    for name, where in (
        ("centre", "in the middle ninth"),
        ("thirds", "near the four thirds points"),
        ("peak", "in the most salient tenth of the frame"),
    ):
        yield name, f"eye-catching detail {where}", f"The share of saliency {where}; 0 for a flat image.", _SHARE


def _harmony() -> Iterator[Row]:
    for name, arcs in (("analogous", "one 90-degree arc"), ("complementary", "two opposite 60-degree arcs")):
        description = f"The largest share of the colour that lies in {arcs} of the hue wheel; 0 for a grey image."
        yield name, f"{name} colour harmony", description, _SHARE


def _variety() -> Iterator[Row]:
    for name in COLOUR_NAMES:
        yield name, name, f"The share of the thumbnail that is {name}.", "share of pixels"
    yield "colours", "distinct colours", "How many of eleven named colours each cover over 1% of the image.", "count"
    for (key, channel), step in product(CHANNEL_NAMES.items(), range(art.LEVEL_BINS)):
        band = f"{channel} in band {step + 1} of {art.LEVEL_BINS}"
        yield f"{key}_{step}", band, f"The share of the image with {band}, counted up from 0.", "share of pixels"


def _gradation() -> Iterator[Row]:
    for key, plane in {"l": "lightness", **_TINTS}.items():
        yield f"{key}_change", f"change in {plane}", f"The mean size of the steps in {plane}.", "0 or more"
        description = f"The mean size of the steps in {plane} after opposite steps nearby have cancelled."
        yield f"{key}_drift", f"one-way change in {plane}", description, "0 or more"
        description = f"How much of the change in {plane} runs one way, as in a gradient; 0 for a flat image."
        yield f"{key}_smoothness", f"smooth gradation of {plane}", description, _SHARE


def _movement() -> Iterator[Row]:
    ways = ("right", "up right", "up", "up left", "left", "down left", "down", "down right")
    jumps = {f"direction_{way.replace(' ', '_')}": f"going {way}" for way in ways}
    jumps |= {f"length_{step}": f"{step}/8 to {step + 1}/8 of the diagonal long" for step in range(art.JUMP_BINS)}
    for name, kind in jumps.items():
        description = f"The share of nine simulated jumps of the gaze between salient points that are {kind}"
        yield name, f"simulated eye movements {kind}", f"{description}; 0 for a flat image.", _SHARE


_PRINCIPLES = {
    art.balance: _balance,
    art.emphasis: _emphasis,
    art.harmony: _harmony,
    art.variety: _variety,
    art.gradation: _gradation,
    art.movement: _movement,
}

COLUMNS = tuple(
    Column(f"{principle.__name__}_{name}", label, description, unit)
    for principle, rows in _PRINCIPLES.items()
    for name, label, description, unit in rows()
)


def family() -> Family:
    description = "The principles of art: balance, emphasis, harmony, variety, gradation and movement."
    return Family("principles", "1", description, COLUMNS, each_picture(measure), cost_ms=6)


def measure(picture: Picture) -> dict[str, float]:
    values = (value for principle in _PRINCIPLES for value in principle(thumbnail(picture)))
    return {column.name: value for column, value in zip(COLUMNS, values, strict=True)}

"""Visual complexity (Machado et al. 2015): 7 edge filters x 47 measures, named Metric(Filter(Plane), Argument)."""

import cv2
from PIL import features

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels import complexity
from imgattr_dist.attributes.kernels.fractal import DEPTHS
from imgattr_dist.attributes.kernels.thumbnails import stretched
from imgattr_dist.compiled import Bytes
from imgattr_dist.imaging.picture import Picture

SIDE = 256

_JOINT = "H+CS"
_PLANES = {"H": "hue", "S": "saturation", "V": "brightness", _JOINT: "visible hue"}
_FILTERS = {
    "NoFilter": "{}",
    "Sobel": "{} edges",
    "SobelH": "horizontal {} edges",
    "SobelV": "vertical {} edges",
    "Canny": "{} outlines",
    "CannyH": "horizontal {} outlines",
    "CannyV": "vertical {} outlines",
}
_CODED = "The error in the {{}} after {}, times the coded bytes a pixel."
_SLOPE, _FIT, _ERROR = "slope", "0 to 1", "grey levels x bytes a pixel"
# (Metric, argument) -> label, description and unit.
_MEASURES = {
    ("AVG", "value"): ("{}", "The mean level of the {}.", "0 to 1"),
    ("STD", "value"): ("variation in the {}", "The spread of levels in the {}.", "0 to 1"),
    **{
        ("JPEG", name): (f"complexity of the {{}} (JPEG {quality})", _CODED.format(f"JPEG quality {quality}"), _ERROR)
        for name, quality in complexity.JPEG_QUALITIES.items()
    },
    **{
        ("Fractal", name): (
            f"complexity of the {{}} ({name.lower()}-detail fractal code)",
            _CODED.format(f"fractal coding with blocks of {SIDE >> first} to {SIDE >> last} pixels"),
            _ERROR,
        )
        for name, (first, last) in DEPTHS.items()
    },
    ("Rank", "M"): (
        "even use of levels in the {}",
        "The slope of log count on log rank for the levels of the {}; 0 when flat.",
        _SLOPE,
    ),
    ("Rank", "R2"): (
        "power-law order in the levels of the {}",
        "How well the counts of levels in the {} follow a power of their rank; 0 when flat.",
        _FIT,
    ),
    ("Size", "M"): (
        "large rather than small steps in the {}",
        "The slope of log count on log size for steps between neighbours in the {}; 0 when flat.",
        _SLOPE,
    ),
    ("Size", "R2"): (
        "power-law order in the steps of the {}",
        "How well the counts of steps in the {} follow a power of their size; 0 when flat.",
        _FIT,
    ),
    ("Box-Counting", "M"): (
        "filling of the frame by the {}",
        "The fractal dimension of the above-average parts of the {}: 1 for lines, 2 for areas, 0 when flat.",
        "0 to 2",
    ),
    ("Box-Counting", "R2"): (
        "likeness across scales in the {}",
        "How well one fractal dimension fits the above-average parts of the {}; 0 when flat.",
        _FIT,
    ),
}
_JOINT_MEASURES = [(metric, argument) for metric, argument in _MEASURES if metric in ("AVG", "Rank", "Size")]
_MEAN_HUE = ("hue round the wheel from red by green to purple", "The mean hue, as an angle.", "turns")


def _columns(edge_filter: str, plane: str) -> list[Column]:
    subject = _FILTERS[edge_filter].format(_PLANES[plane])
    texts = _MEASURES | ({("AVG", "value"): _MEAN_HUE} if _is_circular(edge_filter, plane) else {})
    columns = []
    for metric, argument in _JOINT_MEASURES if plane == _JOINT else _MEASURES:
        label, description, unit = (text.format(subject) for text in texts[metric, argument])
        columns.append(Column(f"{metric}({edge_filter}({plane}), {argument})", label, description, unit))
    return columns


def _is_circular(edge_filter: str, plane: str) -> bool:
    return (edge_filter, plane) == ("NoFilter", "H")


COLUMNS = tuple(column for edge_filter in _FILTERS for plane in _PLANES for column in _columns(edge_filter, plane))


def family() -> Family:
    revision = f"1-libjpeg{features.version('libjpeg_turbo') or features.version('jpg')}"
    description = "Visual complexity: how well the colour planes and their edges compress, and their power laws."
    return Family("compression", revision, description, COLUMNS, each_picture(measure), cost_ms=130, memory_mb=20)


def measure(picture: Picture) -> dict[str, float]:
    planes = {name: complexity.filtered(plane) for name, plane in zip(_PLANES, _planes(picture), strict=True)}
    values = (
        value
        for edge_filter in _FILTERS
        for name, filtered in planes.items()
        for value in _measures(filtered[edge_filter], name == _JOINT, _is_circular(edge_filter, name))
    )
    return {column.name: value for column, value in zip(COLUMNS, values, strict=True)}


def _planes(picture: Picture) -> tuple[Bytes, ...]:
    """Hue, saturation, value, and hue muted where there is too little colour to see it."""
    hue, saturation, value = cv2.split(cv2.cvtColor(stretched(picture.rgb, SIDE), cv2.COLOR_RGB2HSV_FULL))
    colourfulness = cv2.multiply(saturation, value, scale=1 / 255, dtype=cv2.CV_32F)
    return hue, saturation, value, cv2.convertScaleAbs(hue * colourfulness, alpha=1 / 255)


def _measures(levels: Bytes, joint: bool, circular: bool) -> list[float]:
    mean, spread = complexity.average(levels, circular)
    power_laws = [*complexity.rank_fit(levels), *complexity.size_fit(levels, circular)]
    if joint:
        return [mean, *power_laws]
    errors = [*complexity.jpeg_errors(levels), *complexity.fractal_errors(levels)]
    return [mean, spread, *errors, *power_laws, *complexity.box_counting_fit(levels)]

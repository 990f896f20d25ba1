"""Brightness, saturation, their emotional scales, colourfulness and the shares of eleven named colours."""

import numpy as np

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.hsv import COLOUR_NAMES, colour_shares, hsv, mean_direction
from imgattr_dist.attributes.kernels.summaries import histogram, mean_and_sd
from imgattr_dist.imaging.picture import Picture, shared_view

_HUE_BINS = 1440

COLUMNS = (
    Column("light", "brightness", "The mean brightness: each pixel's strongest channel (V of HSV).", "0 to 1"),
    Column("saturation_mean", "saturation", "The mean saturation, from grey (0) to pure colour (1).", "0 to 1"),
    Column(
        "saturation_sd",
        "mixing of vivid and muted areas",
        "The standard deviation of saturation over the pixels.",
        "0 to 0.5",
    ),
    Column("value_sd", "light-dark contrast", "The standard deviation of brightness over the pixels.", "0 to 0.5"),
    Column(
        "hue_variance",
        "mixing of opposite tints, however pale",
        "How widely hues spread round the colour wheel; 0 for one hue, and grey pixels count as red.",
        "0 to 1",
    ),
    Column(
        "pleasure",
        "bright, saturated colour",
        "Valdez and Mehrabian's pleasure scale for colours: 0.69 brightness + 0.22 saturation.",
        "0 to 0.91",
    ),
    Column(
        "arousal",
        "deep, saturated colour",
        "Valdez and Mehrabian's arousal scale for colours: 0.60 saturation - 0.31 brightness.",
        "-0.31 to 0.60",
    ),
    Column(
        "dominance",
        "dark, heavy colour",
        "Valdez and Mehrabian's dominance scale for colours: 0.32 saturation - 0.76 brightness.",
        "-0.76 to 0.32",
    ),
    Column(
        "colourfulness",
        "colourfulness",
        "How vivid and varied the colours are, by Hasler and Süsstrunk's measure; 0 for a grey image.",
        "8-bit levels",
    ),
    *(
        Column(name, name, f"The share of the image that is {name}, of eleven basic colour names.", "share of pixels")
        for name in COLOUR_NAMES
    ),
)


def family() -> Family:
    description = "Brightness, saturation, colourfulness and the shares of eleven named colours."
    return Family("colour", "1", description, COLUMNS, each_picture(measure), cost_ms=1.5)


@shared_view
def measure(picture: Picture) -> dict[str, float]:
    planes = hsv(picture)
    light, value_sd = mean_and_sd(planes.value)
    saturation, saturation_sd = mean_and_sd(planes.saturation)
    return {
        "light": light,
        "saturation_mean": saturation,
        "saturation_sd": saturation_sd,
        "value_sd": value_sd,
        "hue_variance": max(0, 1 - abs(mean_direction(histogram(planes.hue, _HUE_BINS)))),
        "pleasure": 0.69 * light + 0.22 * saturation,
        "arousal": -0.31 * light + 0.60 * saturation,
        "dominance": -0.76 * light + 0.32 * saturation,
        "colourfulness": _colourfulness(picture),
        **dict(zip(COLOUR_NAMES, colour_shares(picture), strict=True)),
    }


def _colourfulness(picture: Picture) -> float:
    """Hasler and Süsstrunk (2003): the spread of the opponent colours, plus 0.3 of their distance from grey."""
    red, green, blue = (plane.astype(np.int16) for plane in picture.planes)
    red_green, red_green_sd = mean_and_sd(red - green)
    yellow_blue, yellow_blue_sd = mean_and_sd(red + green - 2 * blue)
    return float(np.hypot(red_green_sd, yellow_blue_sd / 2) + 0.3 * np.hypot(red_green, yellow_blue / 2))

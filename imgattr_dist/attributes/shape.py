"""Edges, regions, depth of field, the middle of the frame, and the original's size."""

import cv2
import numpy as np

from imgattr_dist.attributes.family import Column, Family, each_picture
from imgattr_dist.attributes.kernels.edges import edge_map
from imgattr_dist.attributes.kernels.hsv import CHANNEL_NAMES, hsv
from imgattr_dist.attributes.kernels.segments import region_count
from imgattr_dist.attributes.kernels.summaries import middle
from imgattr_dist.attributes.kernels.wavelet import hsv_detail
from imgattr_dist.imaging.picture import Picture

COLUMNS = (
    Column("edges", "edge detail", "The share of pixels on an outline, as found by Canny's method.", "share of pixels"),
    Column("regions", "division into regions", "How many patches of similar colour make up the image.", "count"),
    Column("region_size", "area per region", "The mean area of a patch of similar colour.", "share of the image"),
    *(
        Column(
            f"low_dof_{key}",
            f"concentration of {channel} detail in the centre",
            f"The share of the finest {channel} detail that lies in the middle quarter of the image: about 0.25 when "
            "even, more with a sharp subject on a soft or plain background, and 0 when there is none.",
            "0 to 1",
        )
        for key, channel in CHANNEL_NAMES.items()
    ),
    Column("thirds_s", "saturation in the centre", "The mean saturation of the middle ninth of the image.", "0 to 1"),
    Column("thirds_v", "brightness in the centre", "The mean brightness of the middle ninth of the image.", "0 to 1"),
    Column("size", "width plus height", "The original's width plus its height.", "pixels"),
    Column("aspect", "width relative to height", "The original's width divided by its height.", "ratio"),
)


def family() -> Family:
    description = "Edges, regions, depth of field, the middle of the frame, size and aspect."
    return Family("shape", "1", description, COLUMNS, each_picture(measure), cost_ms=4)


def measure(picture: Picture) -> dict[str, float]:
    planes = hsv(picture)
    edges = edge_map(picture)
    regions = region_count(picture.rgb)
    details = zip(CHANNEL_NAMES, hsv_detail(picture), strict=True)
    return {
        "edges": np.count_nonzero(edges) / edges.size,
        "regions": regions,
        "region_size": 1 / regions,
        **{f"low_dof_{key}": detail.middle_share for key, detail in details},
        "thirds_s": cv2.mean(middle(planes.saturation, 3))[0],
        "thirds_v": cv2.mean(middle(planes.value, 3))[0],
        "size": picture.width + picture.height,
        "aspect": picture.width / picture.height,
    }

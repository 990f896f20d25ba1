"""Edits that give a photo one photographic style. Each takes pixels, the subject's box and a random generator."""

from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageOps


def eight_bit(levels):
    return np.clip(levels, 0, 255).astype(np.uint8)


def blurred(rgb, sigma):
    return cv2.GaussianBlur(rgb, (0, 0), sigma)


def colour(hue, value=1.0):
    return eight_bit(cv2.cvtColor(np.float32([[[hue % 360, 0.85, value]]]), cv2.COLOR_HSV2RGB)[0, 0] * 255)


def subject_mask(rgb, box):
    return cut_out(rgb.tobytes(), rgb.shape, box).copy()


@cache
def cut_out(pixels, shape, box):
    rgb = np.frombuffer(pixels, np.uint8).reshape(shape)
    labels = np.zeros(rgb.shape[:2], np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(rgb, labels, (*box[:2], box[2] - box[0], box[3] - box[1]), None, None, 1, cv2.GC_INIT_WITH_RECT)
    return blurred((labels % 2).astype(np.float32), 1)[..., None]


def layered(subject, background, mask):
    return eight_bit(subject * mask + background * (1 - mask))


def tinted(rgb, hue):
    grey = Image.fromarray(rgb).convert("L")
    return np.array(ImageOps.colorize(grey, "black", "white", mid=tuple(colour(hue, 0.85).tolist())))


def complementary_colours(rgb, box, random):
    hue = random.uniform(0, 360)
    return layered(tinted(rgb, hue), tinted(rgb, hue + 180), subject_mask(rgb, box))


def high_dynamic_range(rgb, box, random):
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)
    lab[..., 0] = cv2.createCLAHE(4, (8, 8)).apply(lab[..., 0].copy())
    lab[..., 1:] = eight_bit((lab[..., 1:] - 128.0) * 1.5 + 128)
    return cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)


def long_exposure(rgb, box, random):
    """Night, with the trails of passing lights."""
    rows, columns = rgb.shape[:2]
    xs, trails = np.arange(columns), np.zeros_like(rgb)
    bend = np.sin(xs / columns * random.uniform(1, 3) + random.uniform(0, 6)) * rows / 8
    for _ in range(10):
        points = np.column_stack([xs, rows * random.uniform(0.55, 0.85) + bend * random.uniform(0.7, 1.3)])
        cv2.polylines(trails, [points.astype(np.int32)], False, colour(random.uniform(0, 55)).tolist(), 2, cv2.LINE_AA)
    return eight_bit(rgb * 0.3 + trails + blurred(trails, 5) * 1.5)


def macro(rgb, box, random):
    """The middle of the subject, enlarged, with focus falling away."""
    left, top, right, bottom = box
    size = ((right - left) // 2, (bottom - top) // 2)
    detail = cv2.getRectSubPix(rgb, size, ((left + right) / 2, (top + bottom) / 2))
    detail = cv2.resize(detail, None, fx=400 / max(size), fy=400 / max(size), interpolation=cv2.INTER_LANCZOS4)
    ys, xs = (np.linspace(-1, 1, side) for side in detail.shape[:2])
    return layered(detail, blurred(detail, 7), (2 - 2 * np.hypot(xs, ys[:, None])).clip(0, 1)[..., None])


def placed(rgb, box, x, y):
    """The subject, small, on its own blurred scene."""
    rows, columns = rgb.shape[:2]
    shift = [x * columns - (box[0] + box[2]) / 4, y * rows - (box[1] + box[3]) / 4]
    move = np.column_stack([np.eye(2) / 2, shift])
    mask = cv2.warpAffine(subject_mask(rgb, box), move, (columns, rows))[..., None]
    return layered(cv2.warpAffine(rgb, move, (columns, rows)), blurred(rgb, 40), mask)


def silhouettes(rgb, box, random):
    sky = np.linspace(colour(random.uniform(0, 30)), (255, 235, 170), len(rgb))[:, None]
    mask = subject_mask(rgb, box)
    mask[box[3] - 10 :] = 1
    return layered(rgb * 0.04, sky, mask)


def vanishing_point(rgb, box, random):
    """A corridor papered with the photo."""
    rows, columns = rgb.shape[:2]
    ys, xs = np.indices((rows, columns), np.float32)
    xs, ys = xs / columns - random.uniform(0.4, 0.6), ys / rows - random.uniform(0.4, 0.6)
    near = np.maximum(abs(xs), abs(ys)) + 1e-3
    around = (np.where(abs(xs) > abs(ys), ys, xs) / near + 1) / 2
    walls = cv2.remap(rgb, 0.1 / near * columns, around * rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return eight_bit(walls * (near * 5).clip(0, 1)[..., None])


EXAMPLES = {
    "unedited": lambda rgb, box, random: rgb,
    "centred": lambda rgb, box, random: placed(rgb, box, 0.5, 0.5),
    "complementary_colours": complementary_colours,
    "duotones": lambda rgb, box, random: tinted(rgb, random.uniform(0, 360)),
    "high_dynamic_range": high_dynamic_range,
    "image_grain": lambda rgb, box, random: eight_bit(rgb + random.normal(0, 22, (*rgb.shape[:2], 1))),
    "light_on_white": lambda rgb, box, random: layered(110 + rgb * 0.57, 252, subject_mask(rgb, box)),
    "long_exposure": long_exposure,
    "macro": macro,
    "motion_blur": lambda rgb, box, random: cv2.blur(rgb, (25, 1)),
    "negative_image": lambda rgb, box, random: 255 - rgb,
    "rule_of_thirds": lambda rgb, box, random: placed(rgb, box, *random.choice([1 / 3, 2 / 3], 2)),
    "shallow_depth_of_field": lambda rgb, box, random: layered(rgb, blurred(rgb, 7), subject_mask(rgb, box)),
    "silhouettes": silhouettes,
    "soft_focus": lambda rgb, box, random: eight_bit(blurred(rgb, 1) * 0.5 + blurred(rgb, 7) * 0.5 + 15),
    "vanishing_point": vanishing_point,
}

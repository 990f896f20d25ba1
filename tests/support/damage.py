"""Photos made faulty in known ways, copies of photos, and sound images that look faulty to a naive check."""

import io
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
_FACES = ("DejaVuSans-Bold", "DejaVuSans", "DejaVuSerif-Bold", "STIXGeneralItalic")
_MARKS = ("SAMPLE", "© Pixelbarn", "photovault", "www.shopmax.example", "PREVIEW", "© 2026 Lumen Studio", "DO NOT COPY")
_NOTICES = ("No image available", "Photo coming soon", "NO PHOTO", "Image not found", "Kein Bild", "600 x 400", "")
_OFFERS = ("SUMMER SALE", "50% OFF", "New arrivals", "Free delivery", "SHOP NOW", "Grand opening", "Best deals")


def saved(image, quality=88, kind="JPEG"):
    file = io.BytesIO()
    image.save(file, kind, quality=quality)
    return file.getvalue()


def _font(random, size):
    return ImageFont.truetype(_FONTS / f"{random.choice(_FACES)}.ttf", max(6, round(size)))


def _fitted(random, text, width):
    font = _font(random, 100)
    return font.font_variant(size=max(6, round(100 * width / font.getlength(text))))


def levelled(image, curve):
    return image.point([min(255, round(curve(level))) for level in range(256)] * 3)


def blurred(image, radius):
    return image.filter(ImageFilter.GaussianBlur(radius))


def defocused(image, radius):
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return Image.fromarray(cv2.filter2D(np.asarray(image), -1, disc / disc.sum()))


def shaken(image, length, random):
    turn = cv2.getRotationMatrix2D((length // 2,) * 2, random.uniform(0, 180), 1)
    streak = np.zeros((length, length), np.float32)
    streak[length // 2] = 1
    streak = cv2.warpAffine(streak, turn, streak.shape)
    return Image.fromarray(cv2.filter2D(np.asarray(image), -1, streak / streak.sum()))


def shrunk(image, side):
    return ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)


def enlarged(image, factor, method=Image.Resampling.BICUBIC):
    return shrunk(image, round(max(image.size) / factor)).resize(image.size, method)


def resaved(image, quality):
    """The damage of a low quality, in a file whose header no longer tells of it."""
    return Image.open(io.BytesIO(saved(image, quality))).convert("RGB")


def watermarked(image, style, opacity, random):
    """`style` is tiled, centre, band or corner."""
    (width, height), text = image.size, random.choice(_MARKS)
    side = int(np.hypot(width, height))
    layer = Image.new("L", (side, side))
    draw, middle, left, top = ImageDraw.Draw(layer), side / 2, (side - width) // 2, (side - height) // 2
    if style == "tiled":
        font = _font(random, max(image.size) * random.uniform(0.045, 0.075))
        across, down = round(font.getlength(text) * 1.35), font.size * 3
        for row, y in enumerate(range(0, side, down)):
            for x in range(-(row % 2) * across // 2, side, across):
                draw.text((x, y), text, 255, font)
        layer = layer.rotate(random.choice([0, 30, 45, -30]), Image.Resampling.BICUBIC)
    elif style == "centre":
        draw.text((middle, middle), text, 255, _fitted(random, text, width * random.uniform(0.6, 0.85)), "mm")
        layer = layer.rotate(random.choice([0, 25, 35]), Image.Resampling.BICUBIC)
    elif style == "band":
        font, y = _fitted(random, text, width * 0.45), top + height * random.uniform(0.5, 0.8)
        draw.rectangle((0, y - font.size, side, y + font.size), 90)
        draw.text((middle, y), text, 255, font, "mm")
    else:
        draw.text((left + width * 0.97, top + height * 0.96), text, 255, _fitted(random, text, width * 0.35), "rd")
    mask = layer.crop((left, top, left + width, top + height)).point(lambda level: level * opacity)
    ink = "white" if np.asarray(image).mean() < 170 else "#404040"
    return Image.composite(Image.new("RGB", image.size, ink), image, mask)


def blank(size, random):
    """One colour, with a sensor's noise or without."""
    colour = [(255,) * 3, (0,) * 3, (200,) * 3, random.integers(256, size=3)][random.integers(4)]
    pixels = np.array(colour) + random.normal(0, random.choice([0, 2]), (size[1], size[0], 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def placeholder(size, random):
    """A grey notice, a grey icon, or both."""
    ground, ink, text = int(random.integers(200, 256)), int(random.integers(60, 175)), random.choice(_NOTICES)
    image = Image.new("L", (2 * size[0], 2 * size[1]), ground)
    draw, (x, y), unit = ImageDraw.Draw(image), size, min(size) * 0.3
    if not text or random.random() < 0.6:
        draw.rounded_rectangle((x - unit, y - 1.4 * unit, x + unit, y), unit / 8, None, ink, round(unit / 10))
        draw.polygon(
            [(x - 0.8 * unit, y - 0.2 * unit), (x - 0.2 * unit, y - unit), (x + unit / 2, y - 0.2 * unit)], ink
        )
        draw.circle((x + unit / 2, y - unit), unit / 6, ink)
    if text:
        draw.text((x, y + 0.6 * unit), text, ink, _fitted(random, text, size[0] * random.uniform(0.8, 1.4)), "mm")
    return image.resize(size, Image.Resampling.LANCZOS).convert("RGB")


def cropped(image, share, random):
    """Loses `share` of its width and of its height, from any sides."""
    (width, height), (left, top) = image.size, random.uniform(0, share, 2)
    return image.crop((width * left, height * top, width * (left + 1 - share), height * (top + 1 - share)))


def _outline(size, random):
    """The mask of an object that fills a fifth to a half of the frame."""
    angles = np.linspace(0, 2 * np.pi, 200)
    reach = 1 + sum(random.uniform(0, 0.15) * np.sin(k * angles + random.uniform(0, 6)) for k in (2, 3, 5))
    points = 1 + random.uniform(0.5, 0.75, 2) * np.stack([reach * np.cos(angles), reach * np.sin(angles)], 1)
    mask = Image.new("L", (2 * size[0], 2 * size[1]))
    ImageDraw.Draw(mask).polygon((points * size).ravel().tolist(), 255)
    return mask.resize(size, Image.Resampling.BOX)


def on_white(image, random):
    return Image.composite(image, Image.new("RGB", image.size, "white"), _outline(image.size, random))


def soft_background(image, random):
    return Image.composite(image, blurred(image, 8), blurred(_outline(image.size, random), 3))


def banner(image, random):
    """An offer on a coloured panel, beside the photo."""
    result, (width, height), text = image.copy(), image.size, random.choice(_OFFERS)
    draw = ImageDraw.Draw(result)
    draw.rectangle((0, 0, width * 0.45, height), tuple(random.integers(20, 180, 3)))
    draw.text((width * 0.225, height * 0.4), text, "white", _fitted(random, text, width * 0.4), "mm")
    draw.text((width * 0.225, height * 0.6), "this week only", "gold", _font(random, width / 24), "mm")
    return result

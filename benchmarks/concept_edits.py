"""Edits that give a photo what a concept with an opposite names. Each takes a PIL image and a random generator."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

CAPTIONS = ["Open on Sundays", "Chapter seven", "See you there", "Notes from May", "Thank you all"]


def tinted(image, factors):
    return Image.fromarray((np.asarray(image) * factors).clip(0, 255).astype(np.uint8))


def patches(image, random, cells):
    """A smooth random field from 0 to 1, of the image's size."""
    return np.asarray(Image.fromarray(random.random((cells, cells), np.float32)).resize(image.size, Image.BICUBIC))


def painted(image, colour, mask):
    return Image.composite(
        Image.new("RGB", image.size, colour), image, Image.fromarray(np.uint8(255 * mask.clip(0, 1)))
    )


def with_text(image, random):
    image = image.copy()
    corner = (random.uniform(0.03, 0.2) * image.width, random.uniform(0.05, 0.8) * image.height)
    ImageDraw.Draw(image).text(
        corner, random.choice(CAPTIONS), "white", font_size=image.width / 11, stroke_width=2, stroke_fill="black"
    )
    return image


def watermarked(image, random):
    mask, name = Image.new("L", image.size), random.choice(["photobank", "SAMPLE", "studio 41"])
    for y in range(20, image.height, 120):
        for x in range(y % 100, image.width, 220):
            ImageDraw.Draw(mask).text((x, y), name, 120, font_size=34)
    return painted(image, "white", np.asarray(mask) / 255)


def grainy(image, random, spread=28):
    return Image.fromarray(np.uint8((image + random.normal(0, spread, (image.height, image.width, 1))).clip(0, 255)))


def blurred_round_the_middle(image, random):
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).ellipse([0.25 * image.width, 0.15 * image.height, 0.75 * image.width, image.height], 255)
    return Image.composite(image, image.filter(ImageFilter.GaussianBlur(7)), mask.filter(ImageFilter.GaussianBlur(12)))


def scratched(image, random):
    image = ImageEnhance.Contrast(ImageEnhance.Color(image).enhance(0.6)).enhance(0.8)
    for start in random.random((80, 2)) * image.size:
        ImageDraw.Draw(image).line([*start, *(start + random.normal(0, 40, 2))], (215, 205, 185))
    return image


def littered(image, random):
    image = image.copy()
    for source, place in random.random((60, 2, 2)) * image.size:
        scrap = image.crop([*source, *(source + random.uniform(15, 50, 2))]).convert("RGBA")
        scrap = scrap.rotate(random.uniform(0, 90), expand=True)
        image.paste(scrap, (int(place[0]), int((image.height + place[1]) / 2)), scrap)
    return image


def wavy(image, random):
    image, across = image.resize((1, 1)).resize(image.size), np.arange(-20, image.width + 20)
    length = random.uniform(40, 90)
    for level in range(-40, image.height + 40, 24):
        line = np.column_stack([across, level + 45 * np.sin(across / length + level / 120)])
        ImageDraw.Draw(image).line(line.ravel().tolist(), tuple(random.integers(0, 256, 3).tolist()), 9, "curve")
    return image


def browned(image, random):
    pixels = np.array(image.convert("HSV"))
    pixels[..., 0][(pixels[..., 0] > 35) & (pixels[..., 0] < 125)] = 24
    return Image.frombytes("HSV", image.size, pixels.tobytes()).convert("RGB")


def tilted(image, random):
    return ImageOps.crop(image.rotate(random.choice([-15, 15]), Image.BICUBIC), min(image.size) // 6)


EDITS = {
    "low_key": lambda image, random: image.point(lambda level: 200 * (level / 255) ** 3),
    "warm_light": lambda image, random: tinted(image, [1.25, 1.0, 0.55]),
    "black_and_white": lambda image, random: image.convert("L").convert("RGB"),
    "blur": lambda image, random: image.filter(ImageFilter.GaussianBlur(3)),
    "shallow_focus": blurred_round_the_middle,
    "vivid": lambda image, random: ImageEnhance.Color(image).enhance(2.5),
    "contrast": lambda image, random: ImageEnhance.Contrast(image).enhance(2.2),
    "vintage": lambda image, random: grainy(ImageOps.colorize(image.convert("L"), "#3b2a18", "#efe0bd"), random, 10),
    "curves": wavy,
    "text": with_text,
    "watermark": watermarked,
    "dirt": lambda image, random: painted(image, (70, 50, 25), 3 * patches(image, random, 14) - 1.9),
    "wear": scratched,
    "mess": littered,
    "withered": browned,
    "gloss": lambda image, random: painted(image, "white", 8 * patches(image, random, 9) - 7),
    "noise": grainy,
    "pixelation": lambda image, random: image.reduce(9).resize(image.size, Image.NEAREST),
    "overexposure": lambda image, random: tinted(image, 2.5),
    "underexposure": lambda image, random: tinted(image, 0.2),
    "tilt": tilted,
}

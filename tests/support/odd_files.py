"""Valid files that a plain reading gets wrong."""

import io
import struct
import zlib

import numpy as np
import tifffile
from PIL import Image, ImageDraw, PngImagePlugin

from tests.support.data import encoded

# Linear sRGB to BT.2020, from ITU-R BT.2087.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
PQ, HLG, SRGB = 16, 18, 13


def cut_out(shape, level=255, format="PNG"):
    image = Image.new("RGBA", (96, 64))
    getattr(ImageDraw.Draw(image), shape)((20, 10, 70, 50), fill=(level, level, level, 255))
    return encoded(image, format)


def tiff_behind_thumbnail(
    scene, *, nested=True, raw=False, preview=None, orientation=1, own_orientation=None, **options
):
    """The scene comes after a 160x120 thumbnail, or below it as in a DNG. `raw` makes it a sensor's mosaic."""
    file, image = io.BytesIO(), Image.fromarray(scene)
    with tifffile.TiffWriter(file, **options) as tiff:
        below = nested * (1 + bool(preview))
        tags = [(274, "H", 1, orientation, True)]
        tiff.write(np.array(image.resize((160, 120))), subfiletype=1, subifds=below, extratags=tags, metadata=None)
        if raw:
            tiff.write(scene[..., 1], photometric="cfa", metadata=None)
        else:
            own_tags = [(274, "H", 1, own_orientation, True)] if own_orientation else []
            tiff.write(scene, compression="zlib", extratags=own_tags, metadata=None)
        if preview:
            tiff.write(np.array(image.resize(preview)), subfiletype=1, metadata=None)
    return file.getvalue()


def bt2020(scene, transfer, format="AVIF", gain=1):
    """An sRGB scene in BT.2020, with white at 203 nits times `gain`."""
    levels = scene / 255
    light = gain * np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) @ TO_BT2020.T
    if transfer == PQ:
        power = (light * 203 / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    elif transfer == HLG:
        shown = light * 203 / 1000
        seen = shown * (shown @ (0.2627, 0.678, 0.0593) + 1e-12)[..., None] ** (-0.2 / 1.2)
        signal = np.where(seen <= 1 / 12, np.sqrt(3 * seen), 0.17883 * np.log(abs(12 * seen - 0.28467)) + 0.55991)
    else:
        signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return tagged(np.rint(255 * signal).astype(np.uint8), 9, transfer, format)


def tagged(pixels, primaries, transfer, format="AVIF"):
    if format == "PNG":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
        return encoded(pixels, pnginfo=chunks)
    before, box, after = encoded(pixels, "AVIF", quality=100, subsampling="4:4:4").partition(b"colrnclx")
    return before + box + struct.pack(">HH", primaries, transfer) + after[4:]


def png_with_text(scene, megabytes):
    packer = zlib.compressobj(1)
    packed = b"".join(packer.compress(b" " * 2**20) for _ in range(megabytes)) + packer.flush()
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + packed)
    return encoded(scene, pnginfo=chunks)

"""Small ICC profiles, written out here so that no one else's need be shipped."""

import struct

import numpy as np

D50 = (0.9642, 1, 0.8249)


def wide_gamut_profile():
    """Display P3: its primaries under D50, with sRGB's tone curve."""
    primaries = {b"r": (0.5151, 0.2412, -0.0011), b"g": (0.2920, 0.6922, 0.0419), b"b": (0.1571, 0.0666, 0.7841)}
    curve = b"para" + struct.pack(">IHH", 0, 3, 0) + _fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + _fixed(*xyz) for name, xyz in primaries.items()}
    return _profile(b"mntrRGB XYZ ", tags | {name + b"TRC": curve for name in primaries})


def ink_profile():
    """A press on which solid cyan prints the grey of lightness 50, and every other solid prints black."""
    corners = bytes(part for lightness in (255, *[0] * 7, 128, *[0] * 7) for part in (lightness, 128, 128))
    straight = bytes(range(256))
    table = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + _fixed(*np.eye(3).ravel()) + straight * 4 + corners + straight * 3
    return _profile(b"prtrCMYKLab ", {b"A2B0": table})


def _fixed(*numbers):
    return np.rint(np.array(numbers) * 2**16).astype(">i4").tobytes()


def _profile(class_and_spaces, tags):
    start, index, body = 132 + 12 * len(tags), b"", b""
    for name, content in tags.items():
        index += name + struct.pack(">II", start + len(body), len(content))
        body += content
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02400000, class_and_spaces, b"acsp") + _fixed(*D50)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + index + body

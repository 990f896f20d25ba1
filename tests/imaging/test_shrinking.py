from itertools import count

import numpy as np
from PIL import Image

from imgattr_dist.imaging import shrinking


def test_the_compiled_loop_gives_pillow_s_very_bytes(monkeypatch):
    random, seen = np.random.default_rng(0), count(1000)
    monkeypatch.setattr(shrinking, "_photos_seen", seen)
    for case in range(150):
        columns, rows = random.integers(256, 700, 2).tolist()
        # Pure black and white overshoot the range, and a JPEG decoded at an eighth ends within a pixel.
        levels = (
            random.integers(0, 256, (rows, columns, 3)) if case % 2 else random.choice([0, 255], (rows, columns, 3))
        )
        image, extent = Image.fromarray(levels.astype(np.uint8)), (columns - case % 8 / 8, rows - case % 3 / 4)
        size = tuple((extent / random.uniform(1.02, 3.95, 1)).round().astype(int).tolist())
        expected = image.resize(size, Image.Resampling.BICUBIC, box=(0, 0, *extent), reducing_gap=2)
        assert shrinking.shrunk(image, size, extent).tobytes() == expected.tobytes()
    assert next(seen) > 1120

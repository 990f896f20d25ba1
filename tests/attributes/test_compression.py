from collections import Counter

import cv2
import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import features
from pytest import approx

from imgattr_dist.attributes import compression
from imgattr_dist.attributes.kernels import complexity
from imgattr_dist.attributes.kernels.fractal import DEPTHS, fractal_codes
from tests.support.pictures import disc, photo, picture, speckle, values

NAMES = [column.name for column in compression.COLUMNS]


def test_the_329_have_the_published_names():
    assert list(Counter(name.split("(")[1] for name in NAMES).values()) == [47] * 7
    assert {
        "JPEG(Canny(S), Low)",
        "Rank(NoFilter(V), M)",
        "Size(Canny(H+CS), M)",
        "STD(Canny(S), value)",
        "Fractal(NoFilter(H), High)",
        "Box-Counting(Canny(V), M)",
    } < set(NAMES)
    assert (features.version("libjpeg_turbo") or features.version("jpg")) in compression.family().revision


def test_the_names_survive_parquet(tmp_path):
    pq.write_table(pa.table({name: [1.0] for name in NAMES}), tmp_path / "part.parquet")
    table = duckdb.read_parquet(str(tmp_path / "part.parquet"))
    assert table.columns == pq.read_table(tmp_path).column_names == NAMES
    assert table.select('"Size(Canny(H+CS), M)"').fetchall() == [(1.0,)]


def plain_fractal_code(plane, first, last):
    """Fit every block to every turn of every candidate."""
    halved = plane.reshape(128, 2, 128, 2).mean(axis=(1, 3))
    candidates = {}
    for side in (256 >> level for level in range(first, last + 1)):
        starts = range(0, 128, max(side, 16))
        blocks = [halved[y : y + side, x : x + side] for y in starts for x in starts]
        turned = np.array([np.rot90(way, k).ravel() for block in blocks for way in (block, block.T) for k in range(4)])
        candidates[side] = turned - turned.mean(axis=1, keepdims=True)

    def code(y, x, level):
        side = 256 >> level
        block, sources = plane[y : y + side, x : x + side].ravel(), candidates[side]
        block = block - block.mean()
        contrast = np.clip(sources @ block / np.maximum((sources**2).sum(axis=1), 1e-12), -1, 1)
        error = ((contrast[:, None] * sources - block) ** 2).sum(axis=1).min()
        if level == last or error <= 8**2 * side**2:
            return np.array([error, 22])
        return np.array([0, 1]) + sum(
            code(y + i * side // 2, x + j * side // 2, level + 1) for i, j in np.ndindex(2, 2)
        )

    error, bits = sum(code(y << 8 - first, x << 8 - first, first) for y, x in np.ndindex(2**first, 2**first))
    return (error / 256**2) ** 0.5, bits / 8


def test_the_fractal_coder_equals_a_plain_search():
    plane = picture(photo("chelsea", (256, 256))).grey_bytes
    for code, depths in zip(fractal_codes(plane), DEPTHS.values(), strict=True):
        assert code == approx(plain_fractal_code(plane.astype(float), *depths), rel=1e-3)


def test_a_ramp_is_its_own_fractal_code():
    # 16 or 64 blocks, none split, at 21 + 1 bits each.
    codes = fractal_codes(np.tile(np.arange(256, dtype=np.uint8), (256, 1)))
    np.testing.assert_allclose(codes, [(0, 44), (0, 44), (0, 176)], atol=0.05)


def test_jpeg_error_is_rmse_times_bytes_a_pixel():
    plane = picture(photo("coffee", (256, 256))).grey_bytes
    for error, quality in zip(complexity.jpeg_errors(plane), (20, 40, 60), strict=True):
        file = cv2.imencode(".jpg", plane, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        rmse = np.mean((cv2.imdecode(file, cv2.IMREAD_GRAYSCALE) - plane.astype(float)) ** 2) ** 0.5
        assert error == approx(rmse * file.size / 256**2, rel=0.02)


def test_filters_of_a_vertical_step_keep_its_height():
    step = np.zeros((256, 256), np.uint8)
    step[:, 100], step[:, 101:] = 60, 120
    peaks = {name: plane.max() for name, plane in complexity.filtered(step).items()}
    assert peaks == {
        "NoFilter": 120,
        "Sobel": 120,
        "SobelH": 0,
        "SobelV": 120,
        "Canny": 120,
        "CannyH": 0,
        "CannyV": 120,
    }


def test_power_laws():
    zipf = np.repeat([7, 3, 200, 50], [12, 6, 4, 3]).astype(np.uint8).reshape(5, 5)
    assert complexity.rank_fit(zipf) == approx((-1, 1))
    # Each row has four steps of 1 and one of 2, which for hues go round through 0.
    hues = np.array([[253, 254, 255, 0, 1, 3]] * 2, np.uint8)
    assert complexity.size_fit(hues, circular=True) == approx((-2, 1))
    assert complexity.average(np.array([[250, 10]], np.uint8), circular=True)[0] == approx(2 / 256)


@pytest.mark.parametrize(
    ("inside", "dimension"),
    [(lambda y, x: y == 9, 1), (lambda y, x: y < 128, 2), (lambda y, x: y & x == 0, np.log2(3))],
    ids=["line", "area", "Sierpinski"],
)
def test_box_counting(inside, dimension):
    assert complexity.box_counting_fit(inside(*np.indices((256, 256))) * np.uint8(255)) == approx((dimension, 1))


def test_complex_pictures_code_worse():
    measured = [values("compression", pixels) for pixels in (disc(0.5, 0.5), photo(), speckle((256, 256, 3)))]
    for name in ("JPEG(Canny(V), Low)", "JPEG(NoFilter(S), High)", "Fractal(Sobel(V), Medium)"):
        assert measured[0][name] < measured[1][name] < measured[2][name]

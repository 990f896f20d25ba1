"""The geometry behind `content`, worked by hand."""

import numpy as np
import pytest

from imgattr_dist.attributes.neural.boxes import covered, upper_bodies
from imgattr_dist.attributes.neural.scene import COLUMNS, Scene, attributes

KNOWN = frozenset(
    {"person", "aeroplane", "bicycle", "bottle", "bus", "car", "cat", "chair", "motorbike", "dog", "cake"}
)


def boxes(*rows):
    return np.array(rows, dtype=float).reshape(-1, 4)


def scene(objects=(), faces=(), tilts=(), known=KNOWN):
    classes, found = np.array([name for name, _ in objects], dtype=str), boxes(*(box for _, box in objects))
    return Scene(found, classes, known, found[classes == "person"], boxes(*faces), np.array(tilts, dtype=float))


def test_covered_area_matches_painting_the_boxes():
    random = np.random.default_rng(0)
    for count in range(8):
        corners = np.sort(random.integers(0, 21, (count, 2, 2)), axis=1).reshape(-1, 4)
        depth = np.zeros((20, 20))
        for left, top, right, bottom in corners:
            depth[top:bottom, left:right] += 1
        assert covered(corners / 20) == pytest.approx((depth >= 1).mean())
        assert covered(corners / 20, times=2) == pytest.approx((depth >= 2).mean())


def test_a_cat_in_front_of_a_dog():
    # Dog: area .48 about (.4, .3). Cat: area .16 about (.8, .6). They share .2 by .2.
    values = attributes(scene([("cat", (0.6, 0.4, 1, 0.8)), ("dog", (0, 0, 0.8, 0.6))]))
    expected = {
        "cat_count": 1,
        "cat_area": 0.16,
        "animal_count": 2,
        "animal_area": 0.6,
        "vehicle_count": 0,
        "subject_area": 0.48,
        "subject_x": 0.4,
        "subject_y": 0.3,
        "subject_offset": 0.05**0.5,
        "object_x": 0.5,
        "object_y": 0.375,
        "object_spacing": 0.5,
        "object_overlap": 0.04 / 0.6,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected)


def test_nothing_found_gives_zeros_and_middle_positions():
    assert attributes(scene()) == {column.name: 0.5 * column.name.endswith(("_x", "_y")) for column in COLUMNS}


def test_a_class_that_the_detector_does_not_know_is_not_measured():
    values = attributes(scene(known=frozenset({"dog"})))
    assert values["animal_count"] == 0
    assert np.isnan([values["cat_count"], values["cat_area"], values["body_count"]]).all()


def test_a_face_belongs_to_one_of_two_overlapping_people():
    people = boxes((0, 0, 1, 1), (0.6, 0.4, 0.8, 1))
    np.testing.assert_allclose(upper_bodies(people, boxes((0.65, 0.4, 0.75, 0.5))), [(0.6, 0.4, 0.8, 0.7)])


def test_only_people_with_a_face_have_an_upper_body():
    people = [("person", (0, 0, 0.4, 1)), ("person", (0.6, 0, 1, 1))]
    values = attributes(scene(people, faces=[(0.1, 0, 0.3, 0.2)], tilts=[12]))
    assert [values[name] for name in ("person_count", "body_count", "body_area", "face_angle")] == [2, 1, 0.2, 12]

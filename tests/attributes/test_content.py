"""`content` with the real detectors."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

from imgattr_dist.attributes import content
from imgattr_dist.attributes.neural import detection
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.faces import find_faces
from imgattr_dist.attributes.neural.in_torch import TorchNetwork
from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.attributes.neural.supported import DETR
from imgattr_dist.errors import InputError
from tests.support.pictures import photo, picture, values

pytestmark = pytest.mark.slow


def test_a_portrait_has_one_person_with_a_face():
    found = values("content", data.astronaut())
    assert [found[f"{kind}_count"] for kind in ("person", "face", "body", "animal")] == [1, 1, 1, 0]
    assert found["face_area"] < found["body_area"] < found["person_area"]
    assert found["subject_x"] < 0.45
    assert found["face_angle"] < 8


def test_face_angle_follows_a_turned_photo():
    assert values("content", np.array(Image.fromarray(data.astronaut()).rotate(-20)))["face_angle"] > 14


def test_a_cat_is_an_animal_with_no_face_even_in_a_thumbnail():
    found = values("content", photo("chelsea", (150, 100)))
    assert [found[f"{kind}_count"] for kind in ("cat", "animal", "person", "face")] == [1, 1, 0, 0]


def test_a_coco_class_is_counted_under_its_voc_name():
    found = values("content", data.stereo_motorcycle()[0])
    assert found["motorbike_count"] >= 1
    assert found["vehicle_area"] > 0.3


@pytest.mark.parametrize("shape", [(1, 1), (1, 512), (512, 1), (3, 3)])
def test_tiny_pictures_have_every_column_and_no_objects(shape):
    found = values("content", np.full(shape, 128))
    assert set(found) == {column.name for column in content.family().columns}
    assert np.isfinite(list(found.values())).all()
    assert found["object_count"] == 0


def test_values_do_not_depend_on_the_batch():
    measure, cat = content.family().measure, picture(photo())
    alone, together = measure([cat]), measure([picture(photo("coffee")), picture(data.astronaut()), cat])
    assert {name: column[0] for name, column in alone.items()} == {name: column[2] for name, column in together.items()}


def test_torch_finds_what_the_converted_detector_finds():
    """Torch is what runs on a GPU, and for every other detector."""
    checkpoint, photos = Checkpoint(DETR), [photo(), data.astronaut(), photo()[:, ::-1]]
    in_torch = TorchNetwork(Kind.DETECTOR, checkpoint)
    converted = detection.find_scenes(checkpoint, [picture(one) for one in photos], 0.9, 512)
    for rgb, ours, name in zip(photos, converted, ["cat", "person", "cat"], strict=True):
        plain = detection.scene_of(checkpoint, rgb, *in_torch([detection.at_size(rgb)]), 0.9)
        assert plain.classes.tolist() == ours.classes.tolist() == [name]
        np.testing.assert_allclose(plain.objects, ours.objects, atol=0.05)


@pytest.mark.parametrize("card", [None, "cpu"])
def test_in_torch_a_batch_of_mixed_shapes_gives_what_each_image_gives_alone(card):
    """A card pads them to one shape, and a core takes each shape apart."""
    photos = [photo(), data.astronaut()[:, 90:333], data.coffee()[:33], photo()[::-1]]
    images = [detection.at_size(rgb, 200) for rgb in photos]
    on_a_core = TorchNetwork(Kind.DETECTOR, Checkpoint(DETR))
    together = TorchNetwork(Kind.DETECTOR, Checkpoint(DETR), card)(images)
    for image, outputs in zip(images, together, strict=True):
        for found, alone in zip(outputs, on_a_core([image])[0], strict=True):
            np.testing.assert_allclose(found, alone, atol=1e-3)


def test_half_precision_only_rounds_and_a_batch_that_overflows_is_done_again_in_full():
    network, images = TorchNetwork(Kind.DETECTOR, Checkpoint(DETR), "cpu"), [detection.at_size(photo(), 64)]

    def gap_to_full_precision():
        scores = []
        for in_half_precision in (True, False):
            network._in_half_precision = in_half_precision
            scores.append(network(images)[0][0])
        return np.abs(scores[0] - scores[1]).max()

    assert 0 < gap_to_full_precision() < 0.05
    network._model._model.model.input_projection.weight *= 1e7
    assert gap_to_full_precision() == 0


@pytest.mark.parametrize("size", [(512, 384), (300, 512), (200, 130)])
def test_faces_are_those_that_the_first_release_found_with_facenet_pytorch(size):
    from facenet_pytorch import MTCNN

    crowd = Image.fromarray(data.coffee()).resize((512, 512))
    for number, side in enumerate((260, 190, 120)):
        face = Image.fromarray(data.astronaut()[20:240, 120:340]).rotate(12 * number).resize((side, side))
        crowd.paste(face, (200 * number - 50, 150 * number))
    crowd = crowd.resize(size)
    boxes, scores, marks = MTCNN(keep_all=True, select_largest=False).detect(crowd, landmarks=True)
    boxes, marks = boxes[scores >= 0.9].astype(float), marks[scores >= 0.9].astype(float)
    faces, tilts = find_faces(np.array(crowd))
    assert len(faces) >= 2
    np.testing.assert_allclose(faces, (boxes / np.tile(size, 2)).clip(0, 1), atol=1e-5)
    np.testing.assert_allclose(tilts, np.degrees(np.arctan2(*np.abs(marks[:, 1] - marks[:, 0]).T[::-1])), atol=0.01)


def test_a_smaller_side_finds_the_same_portrait_under_another_revision():
    found = values("content", data.astronaut(), side="320")
    assert found["person_count"] == 1
    assert found["face_area"] == values("content", data.astronaut())["face_area"]
    assert content.family(side="320").revision != content.family(side="512").revision
    assert content.family(side="512").settings == content.family().settings


@pytest.mark.parametrize("side", ["large", "64", "1024", "384.5", ""])
def test_a_side_out_of_range_is_refused(side):
    with pytest.raises(InputError, match="from 128 to 512"):
        content.family(side=side)


def test_confidence_decides_what_counts_and_is_in_the_revision():
    assert values("content", photo("coffee"), confidence="0.9999")["object_count"] == 0
    assert values("content", photo("coffee"))["object_count"] > 0
    assert content.family(confidence="0.90").revision == content.family().revision
    assert content.family(confidence="0.5").revision != content.family().revision


@pytest.mark.parametrize("confidence", ["high", "0", "90", "nan"])
def test_a_confidence_that_is_no_probability_is_refused(confidence):
    with pytest.raises(InputError, match="between 0 and 1"):
        content.family(confidence=confidence)

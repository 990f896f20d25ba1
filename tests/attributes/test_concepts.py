"""`embedding` and `concepts` with the real model."""

import re

import cv2
import numpy as np
import pytest

from imgattr_dist.attributes.concepts import phrase_column, phrase_vectors
from imgattr_dist.attributes.neural import in_torch, text_model
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.encoding import encoder_input
from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.attributes.neural.supported import SIGLIP, SIGLIP_2
from imgattr_dist.attributes.neural.vocabulary import FAULT_PHRASES, THINGS, encode_concepts, shipped_path, vocabulary
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.errors import InputError
from tests.support.pictures import photo, picture

pytestmark = pytest.mark.slow

EMBEDDING, CONCEPTS = build_families(["concepts"])
PHOTOS = {
    "cat": photo("chelsea"),
    "coffee": photo("coffee"),
    "astronaut": photo("astronaut"),
    "page": photo("page"),
    "blurred": cv2.GaussianBlur(photo("coffee"), (0, 0), 3),
    "grey": photo("coffee").mean(axis=2),
}


def embed(*images):
    return EMBEDDING.measure([picture(image) for image in images])["embedding"]


@pytest.fixture(scope="module")
def embeddings():
    return embed(*PHOTOS.values())


def ranked(scores):
    return [list(PHOTOS)[index] for index in np.argsort(-scores)]


def test_embeddings_have_unit_length_even_for_tiny_pictures():
    vectors = embed(np.zeros((1, 1)), np.full((1, 512), 255), np.zeros((3, 2)))
    assert vectors.shape == (3, EMBEDDING.columns[0].length)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)


def test_values_do_not_depend_on_the_batch(embeddings):
    alone = embed(PHOTOS["coffee"])
    assert (alone[0] == embeddings[1]).all()
    few, many = CONCEPTS.derive({"embedding": embeddings[:1]}), CONCEPTS.derive({"embedding": embeddings})
    assert all(few[name][0] == many[name][0] for name in many)


@pytest.mark.parametrize("model", [SIGLIP, SIGLIP_2])
def test_the_converted_model_agrees_with_torch(model):
    (family,), checkpoint = build_families(["embedding"], {"embedding": {"model": model}}), Checkpoint(model)
    network = in_torch.TorchNetwork(Kind.ENCODER, checkpoint)
    for rgb in (PHOTOS["cat"], PHOTOS["coffee"]):
        ((plain,),), ((resized,),) = network([rgb]), network([encoder_input(checkpoint, rgb)])
        assert resized @ plain / (plain @ plain) == pytest.approx(1, abs=0.01)
        assert family.measure([picture(rgb)])["embedding"] @ plain / np.linalg.norm(plain) > 0.99


@pytest.mark.parametrize("model", [SIGLIP, SIGLIP_2])
def test_phrases_are_read_as_transformers_reads_them(model):
    from transformers import AutoTokenizer

    phrases = [
        "A Cat, here!",
        "  two   spaces ",
        "夕焼け",
        "café ÉCOLE",
        "!!!",
        "word " * 200,
        "a\tb",
        "😀",
        "it's 1,234.5",
    ]
    checkpoint, tokenize = Checkpoint(model), AutoTokenizer.from_pretrained(Checkpoint(model).folder)
    expected = tokenize(
        [phrase.lower() for phrase in phrases], padding="max_length", max_length=64, truncation=True
    ).input_ids
    assert [text_model.token_numbers(checkpoint, phrase) for phrase in phrases] == expected
    ours, theirs = (module.phrase_features(checkpoint, phrases[1:3]) for module in (text_model, in_torch))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_siglip_2_keeps_the_version_that_the_first_release_gave_it():
    (family,) = build_families(["embedding"], {"embedding": {"model": SIGLIP_2}})
    assert family.version == "1+siglip@f04120278d5f+decode1"


@pytest.mark.parametrize(
    ("column", "best"),
    [
        ("concept_cat", "cat"),
        ("concept_uniform", "astronaut"),
        ("concept_document", "page"),
        ("concept_blur", "blurred"),
    ],
)
def test_a_concept_is_highest_for_the_photo_that_shows_it(embeddings, column, best):
    assert ranked(CONCEPTS.derive({"embedding": embeddings})[column])[0] == best


def test_black_and_white_is_highest_for_the_photos_with_no_colour(embeddings):
    assert set(ranked(CONCEPTS.derive({"embedding": embeddings})["concept_black_and_white"])[:2]) == {"grey", "page"}


def test_a_phrase_finds_its_photo_and_gives_what_a_built_in_concept_gives(embeddings):
    scores = embeddings @ phrase_vectors(EMBEDDING, ["an astronaut", "a cat", "word " * 200]).T
    assert ranked(scores[:, 0])[0] == "astronaut"
    np.testing.assert_allclose(scores[:, 1], CONCEPTS.derive({"embedding": embeddings})["concept_cat"], atol=2e-4)


def test_no_phrases_give_no_rows_and_a_blank_one_is_refused():
    assert phrase_vectors(EMBEDDING, []).shape == (0, 768)
    with pytest.raises(InputError, match="empty"):
        phrase_vectors(EMBEDDING, ["a cat", " "])


def test_a_phrase_in_another_script_draws_a_warning(caplog):
    phrase_vectors(EMBEDDING, ["a cat", "夕焼け"])
    assert [record.args[1] for record in caplog.records if record.name.startswith("imgattr")] == ["夕焼け"]


@pytest.mark.parametrize("model", [SIGLIP, SIGLIP_2])
def test_the_shipped_vectors_are_current(model):
    """If not, run `python -m imgattr_dist.attributes.neural.vocabulary`."""
    checkpoint, concepts = Checkpoint(model), vocabulary()
    assert shipped_path(checkpoint, THINGS).exists() and shipped_path(checkpoint, FAULT_PHRASES).exists()
    shipped = np.load(shipped_path(checkpoint))
    assert len(shipped) == len(concepts)
    sample = [0, len(concepts) // 2, -1, next(index for index, concept in enumerate(concepts) if concept.opposite)]
    np.testing.assert_allclose(shipped[sample], encode_concepts([concepts[i] for i in sample], checkpoint), atol=1e-3)


def test_the_vocabulary_holds_no_verdicts_and_no_guesses_about_people():
    concepts = vocabulary()
    words = {word for concept in concepts for word in f"{concept.phrase} {concept.opposite}".split()}
    assert not words & {"beautiful", "ugly", "good", "bad", "pretty", "attractive", "happy", "sad", "complex"}
    assert not words & {"man", "woman", "boy", "girl", "child", "baby", "young", "elderly", "sick", "asian", "fat"}
    assert 150 <= len({concept.name for concept in concepts}) == len(concepts) <= 300


def test_every_phrase_gets_a_safe_name_of_its_own():
    phrases = ["a red door", "A red door", "a_red_door", "café", "cafe", "夕焼け", "猫", "=1+1", "<b>", "cat", "\udc80"]
    phrases += ["long " * 40 + ending for ending in "ab"]
    names = [phrase_column(phrase).name for phrase in phrases]
    assert names[0] == "concept_a_red_door"
    assert all(re.fullmatch("concept_[a-z0-9_]{1,60}", name) for name in names)
    assert len(set(names) - {column.name for column in CONCEPTS.columns}) == len(phrases)

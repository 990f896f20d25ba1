"""Where models come from: names, folders, the cache, and what is said when there is none."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Barrier, Thread

import numpy as np
import pytest

from imgattr_dist.attributes.concepts import phrase_vectors
from imgattr_dist.attributes.neural.cache import cached_file
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import DETR, SIGLIP
from imgattr_dist.attributes.registry import build_families
from imgattr_dist.errors import InputError
from tests.support.pictures import photo, picture, values

pytestmark = pytest.mark.slow

SETTING = {"embedding": "model", "content": "detector"}


def build(family, location):
    return build_families([family], {family: {SETTING[family]: str(location)}})[0]


def linked_copy(name, folder, config=None):
    """The model's files in a folder, with changes to its configuration."""
    shutil.copytree(Checkpoint(name).folder, folder, copy_function=os.symlink, dirs_exist_ok=True)
    if config:
        (folder / "config.json").unlink()
        (folder / "config.json").write_text(json.dumps(Checkpoint(name).config | config))
    return folder


def run_offline(code, **environment):
    command = [sys.executable, "-c", f"from imgattr_dist.attributes.registry import *\n{code}"]
    return subprocess.run(
        command, env=os.environ | {"HF_HUB_OFFLINE": "1"} | environment, capture_output=True, text=True
    )


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "imgattr"


def test_building_and_deriving_need_no_model_and_preparing_says_how_to_get_one(tmp_path):
    code = """
import sys, numpy
content, embedding, concepts = build_families(["content", "concepts"])
concepts.prepare()
print(len(concepts.derive({"embedding": numpy.ones((2, 768), "f")})["concept_cat"]))
try:
    content.prepare()
finally:
    print([name for name in ("torch", "transformers", "onnxruntime") if name in sys.modules])
"""
    done = run_offline(code, HF_HUB_CACHE=str(tmp_path), HF_ASSETS_CACHE=str(tmp_path))
    assert done.stdout == "2\n[]\n"
    assert f"InputError: model {DETR} is not a folder" in done.stderr
    assert f"hf download {DETR} --local-dir" in done.stderr


@pytest.mark.parametrize(("status", "kind"), [(503, "JobError"), (429, "JobError"), (404, "InputError")])
def test_a_hub_that_is_down_is_worth_another_try(tmp_path, status, kind):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        places = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        done = run_offline('build_families(["content"])[0].prepare()', HF_HUB_OFFLINE="0", **places)
        hub.shutdown()
    assert f"{kind}: model {DETR}" in done.stderr


def test_a_filled_cache_works_offline_and_prints_nothing():
    build("content", DETR).prepare()
    code = """
from imgattr_dist.imaging.picture import Picture
import skimage.data
(content,) = build_families(["content"])
content.prepare()
assert content.measure([Picture.of(skimage.data.astronaut())])["face_count"] == 1
"""
    done = run_offline(code)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(("family", "name"), [("embedding", SIGLIP), ("content", DETR)])
def test_a_folder_with_the_default_model_has_its_revision(family, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linked_copy(name, tmp_path / "copy")
    from_folder = build(family, "copy")
    assert name in from_folder.revision
    assert from_folder.revision == build(family, name).revision
    assert from_folder.settings[SETTING[family]] == str(tmp_path / "copy")


def test_another_detector_has_another_revision_and_its_own_classes(tmp_path):
    labels = Checkpoint(DETR).config["id2label"] | {"17": "Dog"}
    folder = linked_copy(DETR, tmp_path, {"id2label": labels})
    assert build("content", folder).revision != build("content", DETR).revision
    build("content", folder).prepare()
    found = values("content", photo(), detector=str(folder))
    assert found["animal_count"] == 1
    assert np.isnan(found["cat_count"])


def test_another_embedding_model_gets_vectors_of_its_own_with_no_prepare(tmp_path, empty_cache):
    one_layer = {"num_hidden_layers": 1}
    folder = linked_copy(SIGLIP, tmp_path / "small", {"text_config": one_layer, "vision_config": one_layer})
    embedding, concepts = build_families(["concepts"], {"embedding": {"model": str(folder)}})
    assert concepts.revision != build_families(["concepts"])[1].revision

    stored = embedding.measure([picture(photo())])
    expected = stored["embedding"] @ phrase_vectors(embedding, ["a cat"])[0]
    np.testing.assert_allclose(concepts.derive(stored)["concept_cat"], expected, atol=1e-3)
    assert len(list(empty_cache.glob("concepts-*.npy"))) == 1


def test_a_folder_as_transformers_saves_it_is_a_model(tmp_path):
    from transformers import AutoModel, AutoProcessor

    one_layer = {"num_hidden_layers": 1}
    small = linked_copy(SIGLIP, tmp_path / "small", {"text_config": one_layer, "vision_config": one_layer})
    AutoModel.from_pretrained(small).save_pretrained(tmp_path / "saved")
    AutoProcessor.from_pretrained(small).save_pretrained(tmp_path / "saved")
    assert not (tmp_path / "saved/preprocessor_config.json").exists()
    saved, original = (build("embedding", tmp_path / name).measure([picture(photo())]) for name in ("saved", "small"))
    np.testing.assert_allclose(saved["embedding"], original["embedding"], atol=1e-6)


def test_wrong_models_are_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="no model folder"):
        build("embedding", tmp_path / "absent")
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(InputError, match="safetensors"):
        build("embedding", tmp_path)
    with pytest.raises(InputError, match="not a SigLIP or CLIP"):
        build("embedding", DETR)
    with pytest.raises(InputError, match="not an object detector"):
        build("content", SIGLIP)
    with pytest.raises(InputError, match="lacks weights"):
        build("content", linked_copy(DETR, tmp_path / "deeper", {"decoder_layers": 7})).prepare()


def test_two_first_users_write_a_cached_file_once(empty_cache):
    together, writes = Barrier(2), []

    def write(path):
        writes.append(path)
        path.write_bytes(b"x" * 10**6)

    def use(_):
        together.wait()
        return cached_file("made.bin", write).stat().st_size

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(use, range(2))) == [10**6, 10**6]
    assert len(writes) == 1


def test_a_write_that_fails_leaves_nothing_to_be_used(empty_cache):
    def fill_the_disk(path):
        path.write_text("ha")
        raise OSError("No space left on device")

    with pytest.raises(InputError, match="HF_ASSETS_CACHE"):
        cached_file("made.txt", fill_the_disk)
    assert cached_file("made.txt", lambda path: path.write_text("whole")).read_text() == "whole"

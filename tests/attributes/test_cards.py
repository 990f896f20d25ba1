"""Sharing a machine's cards among its workers. Stand-ins take the cards' place, and so does torch on the CPU."""

import os
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from skimage import data

from imgattr_dist.attributes.neural.cards import link, server
from imgattr_dist.attributes.neural.cards.channel import DEVICES_VARIABLE, Cards, Model, address
from imgattr_dist.attributes.neural.cards.dispatch import LARGEST_BATCH, Dispatcher, NoCard
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.attributes.neural.supported import DETR
from imgattr_dist.attributes.registry import build_families
from tests.support.pictures import photo, picture

ENCODER, DETECTOR = Model(Kind.ENCODER, "encoder"), Model(Kind.DETECTOR, "detector")


class StandIn:
    """Gives each image's first level back, once `may_go` is set."""

    def __init__(self, name="card", room=LARGEST_BATCH, error=None):
        self.name, self.room, self.error = name, room, error
        self.batches, self.is_busy, self.may_go = [], threading.Event(), threading.Event()
        self.unloaded = threading.Event()
        self.may_go.set()

    def run(self, model, images):
        self.is_busy.set()
        assert self.may_go.wait(20)
        if self.error or len(images) > self.room:
            raise self.error or MemoryError("full")
        self.batches.append((model, len(images)))
        return [(image[0, 0, 0],) for image in images]

    def unload(self, model):
        self.unloaded.set()


def numbered(numbers, rows=2):
    return [np.full((rows, 2, 3), number, np.uint8) for number in numbers]


def outputs(numbers):
    return [(number,) for number in numbers]


def test_workers_images_are_batched_by_model_and_each_gets_its_own_back(monkeypatch):
    card, queued = StandIn(), threading.Semaphore(0)
    card.may_go.clear()
    dispatcher = Dispatcher([card])
    wake = dispatcher._wake_cards
    monkeypatch.setattr(dispatcher, "_wake_cards", lambda model: (wake(model), queued.release()))
    with ThreadPoolExecutor(5) as workers:
        first = workers.submit(dispatcher.run, ENCODER, numbered([0]))
        assert card.is_busy.wait(20)
        mixed = [*numbered([7]), *numbered([8], rows=3), *numbered([9])]
        requests = [(ENCODER, numbered([1, 2])), (DETECTOR, mixed), (ENCODER, numbered([3])), (DETECTOR, numbered([4]))]
        later = [workers.submit(dispatcher.run, *request) for request in requests]
        assert all(queued.acquire(timeout=20) for _ in range(5))
        card.may_go.set()
    assert [one.result() for one in (first, *later)] == list(map(outputs, ([0], [1, 2], [7, 8, 9], [3], [4])))
    assert sorted(card.batches) == [(DETECTOR, 4), (ENCODER, 1), (ENCODER, 3)]


def test_every_card_gets_work():
    cards = [StandIn("one"), StandIn("two")]
    cards[0].may_go, cards[1].may_go = cards[1].is_busy, cards[0].is_busy
    assert Dispatcher(cards).run(ENCODER, numbered(range(100))) == outputs(range(100))
    assert sorted(size for card in cards for _, size in card.batches) == [100 - LARGEST_BATCH, LARGEST_BATCH]


def test_a_card_with_little_memory_takes_smaller_batches():
    dispatcher = Dispatcher([card := StandIn(room=5)])
    assert dispatcher.run(ENCODER, numbered(range(40))) == outputs(range(40))
    assert [size for _, size in card.batches] == [5] * 8
    card.room = LARGEST_BATCH
    assert dispatcher.run(ENCODER, numbered([1] * 10_000)) == outputs([1] * 10_000)
    assert max(size for _, size in card.batches) == LARGEST_BATCH


@pytest.mark.parametrize("broken", [{"error": RuntimeError("no kernel image\nis available")}, {"room": 0}])
def test_a_card_that_fails_leaves_its_work_to_the_others_and_at_last_to_the_workers(broken):
    bad, good = StandIn("bad", **broken), StandIn("good")
    good.may_go = bad.unloaded
    dispatcher = Dispatcher([bad, good])
    assert dispatcher.run(ENCODER, numbered(range(200))) == outputs(range(200))
    good.error = RuntimeError("it fell off the bus")
    cause = "no kernel image" if "error" in broken else "full"
    for _ in range(2):
        with pytest.raises(NoCard, match=rf"^bad failed \({cause}\); good failed \(it fell off the bus\)$"):
            dispatcher.run(ENCODER, numbered([1, 2]))


def test_a_model_that_fails_costs_no_other_model_its_cards():
    dispatcher = Dispatcher([card := StandIn(error=OSError("its folder has gone"))])
    with pytest.raises(NoCard):
        dispatcher.run(DETECTOR, numbered([1, 2]))
    card.error = None
    assert dispatcher.run(ENCODER, numbered([1, 2])) == outputs([1, 2])


@pytest.mark.slow
def test_a_card_that_gives_up_on_a_model_frees_its_weights(monkeypatch):
    from imgattr_dist.attributes.neural.cards.torch_card import TorchCard
    from imgattr_dist.attributes.neural.in_torch import TorchNetwork

    card, freed = TorchCard("cpu"), threading.Event()

    def fail(network, inputs):
        weakref.finalize(network._model, freed.set)
        raise MemoryError("full")

    monkeypatch.setattr(TorchNetwork, "_outputs", fail)
    with pytest.raises(NoCard):
        Dispatcher([card]).run(Model(Kind.DETECTOR, str(Checkpoint(DETR).folder)), numbered([1], rows=5))
    assert freed.wait(20)


def servers():
    """Those that this test started, which alone have its mark."""
    found = []
    for process in psutil.process_iter(["cmdline", "environ"]):
        is_server = (process.info["cmdline"] or [""])[-1].endswith("cards.server")
        if is_server and (process.info["environ"] or {}).get("CUDA_VISIBLE_DEVICES") == f"test-{os.getpid()}":
            found.append(process)
    return found


@pytest.fixture
def devices(monkeypatch):
    monkeypatch.setattr(link, "_next_try", {})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"test-{os.getpid()}")
    yield lambda names: monkeypatch.setenv(DEVICES_VARIABLE, names)
    for process in (running := servers()):
        process.kill()
    psutil.wait_procs(running, 20)


@pytest.mark.slow
def test_two_workers_share_one_server_and_give_the_table_of_the_cpu(folder, devices, caplog):
    for number in range(9):
        folder.put(f"a/{number}.png", number)
    folder.extract(families="embedding")
    on_the_cpu = folder.table()["embedding"]
    devices("cpu,cuda:7")
    with caplog.at_level("INFO"):
        folder.extract(families="embedding", engine="dask", workers=2, rebuild=True)
    assert "the models run on cpu" in caplog.text and "cuda:7 failed" in caplog.text
    assert len(servers()) == 1
    ours, theirs = (np.frombuffer(b"".join(one.to_pylist()), "f2") for one in (folder.table()["embedding"], on_the_cpu))
    cosines = (ours.astype(float) * theirs).reshape(9, -1).sum(1)
    assert cosines.min() > 0.98 and (ours != theirs).any()


@pytest.mark.slow
def test_a_run_that_reads_no_image_starts_no_server(folder, devices):
    folder.put("a/0.png", 0)
    folder.extract(families="embedding")
    devices("cpu")
    assert folder.extract(families="embedding,concepts").committed
    assert not servers()


@pytest.mark.slow
def test_a_server_that_dies_is_started_again(devices, caplog):
    devices("cpu")
    (content,), pictures = build_families(["content"]), [picture(photo()), picture(data.astronaut())]
    content.measure(pictures[:1])
    assert not servers()
    on_a_card = content.measure(pictures)
    (first,) = servers()
    first.kill()
    on_the_next = content.measure(pictures)
    assert len(servers()) == 1 and "CPU" not in caplog.text
    for found in (on_a_card, on_the_next):
        assert [found[f"{kind}_count"].tolist() for kind in ("cat", "person", "face")] == [[1, 0], [0, 1], [0, 1]]


@pytest.mark.slow
def test_with_no_card_that_works_the_cpu_does_it_all_and_says_so_once(devices, caplog):
    (embedding,), pictures = build_families(["embedding"]), [picture(photo()), picture(photo("coffee"))]
    expected = embedding.measure(pictures)["embedding"]
    devices("cuda:7")
    assert all((embedding.measure(pictures)["embedding"] == expected).all() for _ in range(2))
    assert caplog.text.count("cuda:7 failed") == 1


def test_each_thread_gets_its_own_answers_and_an_idle_server_ends(devices, monkeypatch, tmp_path):
    devices("stand-in")
    monkeypatch.setattr(server, "_IDLE_SECONDS", 2)
    monkeypatch.setattr(Checkpoint, "with_weights", tmp_path)

    def answer(number):
        return link.run_on_cards(Kind.ENCODER, Checkpoint("any"), numbered([number, number + 1]))

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor(9) as threads:
        listener.bind(address())
        listener.listen()
        serving = threads.submit(server.serve, listener, Cards(["card"], []), Dispatcher([StandIn()]))
        assert list(threads.map(answer, range(100))) == [outputs([number, number + 1]) for number in range(100)]
        serving.result(30)


def test_a_gpu_without_torch_is_pointed_out(devices, monkeypatch):
    devices("cuda:0")
    monkeypatch.setattr(link, "find_spec", lambda name: None)
    assert ".[torch]" in link.look_at_cards().problems[0]
    assert link.run_on_cards(Kind.ENCODER, None, numbered([1, 2])) is None

"""A worker's link to its machine's cards. Whatever goes wrong with them, its own core does the work."""

import ctypes
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

from imgattr_dist.attributes.neural.cards.channel import DEVICES_VARIABLE, Cards, Model, address, trusted
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.networks import TORCH_EXTRA, Kind, Outputs, Rgb

log = logging.getLogger(__name__)

_START_SECONDS, _ANSWER_SECONDS = 60, 600
_STARTS = 3


class _Link(threading.local):
    server: Connection | None = None
    starts_left = _STARTS


_link = _Link()


def run_on_cards(kind: Kind, checkpoint: Checkpoint, images: Sequence[Rgb]) -> list[Outputs] | None:
    """None if the caller must do the work. A lone image is not worth starting a card for."""
    if not _link.server and (len(images) < 2 or not _link.starts_left or not _has_cards() or not _has_torch()):
        return None
    try:
        answer = _ask(kind, checkpoint, images)
    except (EOFError, OSError) as error:
        answer = Cards([], [_lost(error)])
        _link.starts_left = 0 if isinstance(error, TimeoutError) else _link.starts_left - 1
    else:
        if not isinstance(answer, Cards):
            return answer
        _link.starts_left = 0
    log.warning("%s, so this worker runs the models on the CPU", "; ".join(answer.problems))
    _link.server = None
    return None


def look_at_cards() -> Cards:
    """Which cards the workers of this machine would use."""
    if not _has_cards():
        return Cards([], [])
    if not _has_torch():
        return Cards([], [f"this machine has a GPU, which needs torch: {TORCH_EXTRA}"])
    try:
        server, cards = _connect()
    except (EOFError, OSError) as error:
        return Cards([], [_lost(error)])
    server.close()
    return cards


def _ask(kind: Kind, checkpoint: Checkpoint, images: Sequence[Rgb]) -> list[Outputs] | Cards:
    """The outputs, or the state of the cards if none is left."""
    server, _link.server = _link.server, None  # An exchange that is cut short would leave its answer for the next.
    if not server:
        server, cards = _connect()
        if not cards.working:
            return cards
    server.send((Model(kind, str(checkpoint.with_weights)), list(images)))
    answer = _receive(server)
    _link.server = server
    return answer


def _connect() -> tuple[Connection, Cards]:
    with socket.socket(socket.AF_UNIX) as channel:
        if channel.connect_ex(address()):
            _start_server()
            deadline = time.monotonic() + _START_SECONDS
            while channel.connect_ex(address()):
                if time.monotonic() > deadline:
                    raise TimeoutError("it did not start")
                time.sleep(0.1)
        server = trusted(channel)
    return server, _receive(server)


def _start_server() -> None:
    """In a session of its own, since it serves other workers after this one has gone."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", "-m", f"{__package__}.server"]
    server = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, env=environment, start_new_session=True)
    threading.Thread(target=server.wait, daemon=True).start()


def _receive(server: Connection) -> Any:
    if not server.poll(_ANSWER_SECONDS):
        raise TimeoutError(f"no answer in {_ANSWER_SECONDS} seconds")
    return server.recv()


def _lost(error: Exception) -> str:
    return f"the process that drives the GPU is lost ({str(error) or 'it ended'})"


def _has_cards() -> bool:
    if named := os.environ.get(DEVICES_VARIABLE):
        return named != "none" and sys.platform == "linux"
    return os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _has_nvidia_driver()


@cache
def _has_nvidia_driver() -> bool:
    """Asking torch would cost every worker seconds, and most of a gigabyte."""
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def _has_torch() -> bool:
    return find_spec("torch") is not None

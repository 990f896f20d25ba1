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
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

from imgattr_dist.attributes.neural.cards.channel import DEVICES_VARIABLE, Cards, Model, address, trusted
from imgattr_dist.attributes.neural.cards.dispatch import NoCard
from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.networks import TORCH_EXTRA, Kind, Outputs, Rgb
from imgattr_dist.imaging.sandbox import environment_without_keys

log = logging.getLogger(__name__)

_START_SECONDS, _ANSWER_SECONDS = 60, 600
# After the cards have failed with a model, they are not asked for it again for this long.
_REST_SECONDS = 600

_next_try: dict[Checkpoint, float] = {}


def run_on_cards(kind: Kind, checkpoint: Checkpoint, images: Sequence[Rgb]) -> list[Outputs] | None:
    """None if the caller must do the work. A lone image is not worth starting a card for."""
    is_resting = time.monotonic() < _next_try.get(checkpoint, 0)
    if len(images) < 2 or is_resting or not _has_cards() or not _has_torch():
        return None
    try:
        with suppress(EOFError, ConnectionError):  # The server may just have ended, for lack of work.
            return _ask(kind, checkpoint, images)
        return _ask(kind, checkpoint, images)
    except (NoCard, EOFError, OSError) as error:
        cause = error if isinstance(error, NoCard) else _lost(error)
        log.warning("%s, so this worker runs the %s on the CPU", cause, kind)
        _next_try[checkpoint] = time.monotonic() + _REST_SECONDS
        return None


def look_at_cards() -> Cards:
    """Which cards the workers of this machine would use."""
    if not _has_cards():
        return Cards([], [])
    if not _has_torch():
        return Cards([], [f"this machine has a GPU, which needs torch: {TORCH_EXTRA}"])
    try:
        with _connect() as server:
            return _receive(server)
    except (EOFError, OSError) as error:
        return Cards([], [_lost(error)])


def _ask(kind: Kind, checkpoint: Checkpoint, images: Sequence[Rgb]) -> list[Outputs]:
    """Each request has a connection of its own, so no thread or forked process can get another's answer."""
    with _connect() as server:
        cards = _receive(server)
        if not cards.working:
            raise NoCard("; ".join(cards.problems))
        server.send((Model(kind, str(checkpoint.with_weights)), list(images)))
        answer = _receive(server)
    if isinstance(answer, NoCard):
        raise answer
    return answer


def _connect() -> Connection:
    with socket.socket(socket.AF_UNIX) as channel:
        if channel.connect_ex(address()):
            _start_server()
            deadline = time.monotonic() + _START_SECONDS
            while channel.connect_ex(address()):
                if time.monotonic() > deadline:
                    raise TimeoutError("it did not start")
                time.sleep(0.1)
        return trusted(channel)


def _start_server() -> None:
    """In a session of its own, since it serves other workers after this one has gone."""
    environment = environment_without_keys()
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

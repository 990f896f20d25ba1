"""Decoding in a process of its own, so that a file that crashes, hangs or bloats a decoder costs only itself."""

import json
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from imgattr_dist.errors import JobError
from imgattr_dist.imaging.decode import decode
from imgattr_dist.imaging.formats import UnreadableImage
from imgattr_dist.imaging.full_size import FullSize
from imgattr_dist.imaging.picture import Picture
from imgattr_dist.threads import ONE_THREAD_ENVIRONMENT

TIMEOUT_VARIABLE = "IMGATTR_DECODE_SECONDS"
MEMORY_BYTES = 4 * 2**30
_TIMEOUT_SECONDS = 60
_START_SECONDS = 120
_LENGTH = struct.Struct("<Q")

_per_thread = threading.local()


def decode_safely(data: bytes, *, at_full_size: bool = False) -> Picture:
    """`decode`, in this thread's own long-lived process."""
    try:
        return _decoder().decode(data, at_full_size)
    except ConnectionError:
        pass  # Something else may have killed the process: blame the file only if a new one dies too.
    try:
        return _decoder().decode(data, at_full_size)
    except ConnectionError:
        raise UnreadableImage("crashed", "the decoder crashed on this file, twice") from None


def environment_without_keys() -> dict[str, str]:
    """For a process of ours that must find the same modules, and has no business with the storage."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return environment | {"PYTHONPATH": os.pathsep.join(sys.path)}


def _decoder() -> "_Decoder":
    decoder = getattr(_per_thread, "decoder", None)
    if decoder is None or not decoder.stop.alive or decoder.owner != os.getpid():
        decoder = _per_thread.decoder = _Decoder()
    return decoder


class _Decoder:
    """A child process that runs `_serve`. A message either way is its length and then its bytes."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self._socket, theirs = socket.socketpair()
        # It parses untrusted bytes, so it gets no keys.
        environment = environment_without_keys() | ONE_THREAD_ENVIRONMENT | {"MALLOC_ARENA_MAX": "1"}
        with theirs:
            command = [sys.executable, "-P", "-m", __name__]
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=quiet, stderr=quiet, env=environment)
        self._stream = self._socket.makefile("rb")
        self.stop = weakref.finalize(self, _stop, process, self._stream, self._socket)
        self._socket.settimeout(_START_SECONDS)
        try:
            _receive(self._stream)
        except OSError:
            self.stop()
            raise JobError(f"the decoder did not start; try `{sys.executable} -c 'import {__name__}'`") from None

    def decode(self, data: bytes, at_full_size: bool) -> Picture:
        self._socket.settimeout(_timeout())
        try:
            _send(self._socket, bytes([at_full_size]))
            _send(self._socket, data)
            answer = json.loads(_receive(self._stream))
            arrays = [np.frombuffer(_receive(self._stream), np.uint8).reshape(shape) for shape in answer.pop("shapes")]
        except BaseException as error:
            self.stop()
            if isinstance(error, TimeoutError):
                raise UnreadableImage("timeout", f"decoding took more than {_timeout():g} seconds") from None
            raise
        if "reason" in answer:
            raise UnreadableImage(**answer)
        rgb, *full_size = arrays
        return Picture(rgb, full_size=FullSize(*full_size) if full_size else None, **answer)


def _timeout() -> float:
    return float(os.environ.get(TIMEOUT_VARIABLE, _TIMEOUT_SECONDS))


def _stop(process: subprocess.Popen[bytes], stream: BinaryIO, channel: socket.socket) -> None:
    process.kill()
    process.wait()
    stream.close()
    channel.close()


def _send(channel: socket.socket, message: bytes) -> None:
    channel.sendall(_LENGTH.pack(len(message)))
    channel.sendall(message)


def _receive(stream: BinaryIO) -> bytearray:
    def exactly(count: int) -> bytearray:
        buffer = bytearray(count)
        if stream.readinto(buffer) != count:  # type: ignore[attr-defined]
            raise ConnectionError("the other process has gone")
        return buffer

    return exactly(*_LENGTH.unpack(exactly(_LENGTH.size)))


def _serve() -> None:
    with suppress(ValueError):  # macOS enforces no such limit, and a stricter one may be in force.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    channel = socket.socket(fileno=sys.stdin.fileno())
    stream = channel.makefile("rb")
    _send(channel, b"ready")
    while True:
        (at_full_size,) = _receive(stream)
        data = bytes(_receive(stream))
        signal.alarm(int(2 * _timeout()) + 1)  # Ends a hung decoder whose worker has been killed.
        try:
            picture = decode(data, at_full_size=bool(at_full_size))
            answer = {name: getattr(picture, name) for name in ("width", "height", "warning", "mended", "jpeg_quality")}
            arrays = [picture.rgb, *(picture.full_size or ())]
        except UnreadableImage as error:
            answer, arrays = {"reason": error.reason, "detail": error.detail}, []
        signal.alarm(0)
        _send(channel, json.dumps(answer | {"shapes": [array.shape for array in arrays]}).encode())
        for array in arrays:
            _send(channel, array.tobytes())


if __name__ == "__main__":
    with suppress(ConnectionError, KeyboardInterrupt):
        _serve()

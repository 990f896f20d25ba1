"""How a machine's workers and its card server find each other, and what they say."""

import hashlib
import os
import socket
import struct
import sys
from multiprocessing.connection import Connection
from typing import NamedTuple

from imgattr_dist.attributes.neural.networks import Kind
from imgattr_dist.version import __version__

DEVICES_VARIABLE = "IMGATTR_DEVICES"

_CREDENTIALS = struct.Struct("iII")


class Model(NamedTuple):
    kind: Kind
    folder: str


class Cards(NamedTuple):
    """The server's greeting: the names of the cards at work, and what is wrong with the others."""

    working: list[str]
    problems: list[str]


def address() -> str:
    """A Linux socket with no file: only one server can take the name, and it leaves nothing behind."""
    setup = (sys.executable, __version__, os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get(DEVICES_VARIABLE))
    return f"\0imgattr-cards-{os.getuid()}-{hashlib.sha256(repr(setup).encode()).hexdigest()[:16]}"


def trusted(channel: socket.socket) -> Connection:
    """Such a socket has no permissions, and messages are pickles: so each end checks who holds the other."""
    _, user, _ = _CREDENTIALS.unpack(channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    if user != os.getuid():
        raise PermissionError("another user holds the socket")
    return Connection(channel.detach())

"""The `imgattr` command. Exit codes: 0 done; 1 failed, may be run again; 2 a wrong call or input."""

import argparse
import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from imgattr_dist.cli import extracting, finding, operating, training
from imgattr_dist.cli.command import Commands
from imgattr_dist.cli.terminal import printable, reporting
from imgattr_dist.errors import InputError, JobError, message_of
from imgattr_dist.version import __version__


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="imgattr",
        description="Learn which visible attributes of images go with a higher score, and score new images.",
        epilog="Every location is a local path or an s3:// URL. Start with: imgattr demo out/demo",
    )
    parser.add_argument("--version", action="version", version=f"imgattr {__version__}")
    parser.add_argument("--json", action="store_true", help=argparse.SUPPRESS)
    commands = Commands(parser)
    for module in (extracting, training, finding, operating):
        module.register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    handler, as_json = arguments.pop("handler"), arguments.pop("json")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Under cron the locale may be plain ASCII.
    # A scheduler's stop unwinds like Ctrl-C, so that local workers end with us.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with reporting() as progress, redirect_stdout(sys.stderr):
            output = handler(arguments, progress)
        print(json.dumps(_strict(output.data)) if as_json else "\n".join(map(printable, output.lines)), flush=True)
        return output.code
    except (InputError, JobError, KeyboardInterrupt) as error:
        message = message_of(error)
        print(f"imgattr: {printable(message)}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": message}))
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:  # As in `imgattr attributes | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    finally:
        signal.signal(signal.SIGTERM, before)


def _strict(data: object) -> object:
    """NaN is not JSON."""
    return json.loads(json.dumps(data), parse_constant=lambda _: None)

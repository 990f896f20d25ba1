"""The `imgattr` command. Exit codes: 0 done; 1 failed, may be run again; 2 a wrong call or input."""

import gc
import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pkgutil import resolve_name

from imgattr_dist.cli.parser import build_parser
from imgattr_dist.cli.terminal import printable, reporting
from imgattr_dist.errors import InputError, JobError, message_of


def run_as_program() -> None:
    """Run the command in `sys.argv`, and exit with its code."""
    # Python's collector would spend half a second on the objects of libraries, as they load and at the exit.
    gc.set_threshold(50_000)
    code = main()
    gc.freeze()
    sys.exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code."""
    given = vars(build_parser().parse_args(argv))
    command, as_json = given.pop("command"), given.pop("json")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Under cron the locale may be plain ASCII.
    # A scheduler's stop unwinds like Ctrl-C, so that local workers end with us.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with reporting() as progress, redirect_stdout(sys.stderr):
            workflow = resolve_name(f"imgattr_dist.workflows.{command.workflow}")
            reports = {"progress": progress} if hasattr(command.options, "progress") else {}
            output = command.show(workflow(**given, **reports), given)
        print(_json(output.data) if as_json else "\n".join(map(printable, output.lines)), flush=True)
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


def _json(data: object) -> str:
    """Dataclasses become objects, and NaN, which is not JSON, becomes null."""
    return json.dumps(json.loads(json.dumps(data, default=vars), parse_constant=lambda _: None))

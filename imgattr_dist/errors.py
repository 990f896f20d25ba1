"""The two ways a command can fail, each with a message fit to show a user."""


class InputError(ValueError):
    """A wrong call or input: running it again will not help. Exit code 2."""


class JobError(RuntimeError):
    """The job failed, lost nothing, and may be run again. Exit code 1."""


def message_of(error: BaseException) -> str:
    """What to tell the user. An error that is not one of ours keeps the name of its type."""
    if isinstance(error, InputError | JobError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "stopped by a signal; finished work is kept for the next run"
    return f"{type(error).__name__}: {error}"


def first_line(error: BaseException) -> str:
    """Of a library's message, which may run to a page."""
    return str(error).strip().partition("\n")[0]

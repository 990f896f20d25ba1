"""The two ways a command can fail, each with a message fit to show a user."""


class InputError(ValueError):
    """A wrong call or input: running it again will not help. Exit code 2."""


class JobError(RuntimeError):
    """The job failed, lost nothing, and may be run again. Exit code 1."""

import json

import pytest

from imgattr_dist.cli.main import main


@pytest.fixture
def cli(capsys):
    """Run a command in this process, check its exit code, and give its JSON or its text."""

    def run(*arguments, code=0):
        assert main([str(argument) for argument in arguments]) == code, capsys.readouterr().err
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in arguments else output.err if code else output.out

    return run

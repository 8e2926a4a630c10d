"""Run the command line in this process."""

import json

import pytest

from nearhit._cli import main


def run(capsys, *arguments):
    main([str(argument) for argument in arguments])
    return capsys.readouterr()


def scores(capsys, *arguments):
    result = json.loads(run(capsys, "rank", *arguments, "--format", "json").out)
    return {feature["name"]: feature["score"] for feature in result["features"]}


def refusal(capsys, *arguments):
    """The lines on standard error of a command that fails."""
    with pytest.raises(SystemExit) as stopped:
        run(capsys, *arguments)
    out, err = capsys.readouterr()
    assert stopped.value.code != 0 and out == ""
    return err.splitlines()

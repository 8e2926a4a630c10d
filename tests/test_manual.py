"""The manual's examples run, and print what it says."""

import inspect
import re
import shlex
import shutil
from contextlib import nullcontext
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from clusters import local_client

import nearhit
from nearhit._cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.splitlines())
    return [words[1:] for words in lines if words[:1] == ["nearhit"]]


def has_examples(page):
    return any(kind == "python" or (kind == "sh" and commands(text)) for kind, text in blocks(page))


@pytest.fixture(params=list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def page(request):
    with local_client() if request.param.name == "scale.md" else nullcontext():
        yield request.param


@pytest.mark.slow
def test_examples(page, tmp_path, monkeypatch, capsys):
    """A `text` block holds what the block before it prints."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    if page.name != "README.md":
        exec(dict(blocks(ROOT / "docs" / "index.md"))["python"], names)
    for kind, text in blocks(page):
        if kind == "text":
            assert " ".join(text.split()) in " ".join(capsys.readouterr().out.split())
            continue
        capsys.readouterr()
        if kind == "python":
            exec(compile(text, page.name, "exec"), names)
        for arguments in commands(text) if kind == "sh" else ():
            main(arguments)
    plt.close("all")


def test_the_api_page_lists_every_public_name():
    listed = re.findall(
        r"^::: nearhit\.(\w+)", (ROOT / "docs" / "api.md").read_text(), re.MULTILINE
    )
    assert sorted(listed) == sorted(nearhit.__all__)


def public_callables():
    found = {name: getattr(nearhit, name) for name in nearhit.__all__}
    for module in [found.pop(name) for name in ("datasets", "metrics", "plot")]:
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    del found["NearhitWarning"]
    return found


@pytest.mark.parametrize("name", public_callables())
def test_listed_parameters_are_the_real_ones(name):
    target = public_callables()[name]
    text = inspect.getdoc(target)
    assert text
    if section := re.search(r"Parameters\n-+\n(.*?)(\n\w+\n-+\n|\Z)", text, re.DOTALL):
        heads = re.findall(r"^(\w+(?:, \w+)*)(?: :|$)", section[1].replace("*", ""), re.MULTILINE)
        listed = {parameter for head in heads for parameter in head.split(", ")}
        assert listed == set(inspect.signature(target).parameters)

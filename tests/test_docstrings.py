"""Every public name has an example, and it prints what it says."""

import doctest
import inspect
from pathlib import Path

import pytest

import nearhit


@pytest.mark.parametrize("name", nearhit.__all__)
def test_example(name, monkeypatch):
    monkeypatch.chdir(Path(__file__).resolve().parents[1])
    text = inspect.getdoc(getattr(nearhit, name))
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert attempted and not failed


@pytest.mark.parametrize("name", nearhit.__all__)
def test_source_can_be_shown(name):
    assert inspect.getsource(getattr(nearhit, name))

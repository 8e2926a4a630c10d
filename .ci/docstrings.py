"""For the API page: docstrings as `help` shows them, with the shared text filled in."""

import griffe

import nearhit


class FilledDocstrings(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        if cls.name in nearhit.__all__ and cls.docstring:
            cls.docstring.value = getattr(nearhit, cls.name).__doc__

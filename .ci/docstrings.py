"""For the API page: docstrings as `help` shows them, with the shared text filled in."""

import inspect

import griffe

import nearhit


class FilledDocstrings(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        if cls.name in nearhit.__all__ and cls.docstring:
            cls.docstring.value = inspect.getdoc(getattr(nearhit, cls.name))

    def on_function_instance(self, *, func, **_):
        if func.name in nearhit.datasets.__all__ and func.docstring:
            func.docstring.value = inspect.getdoc(getattr(nearhit.datasets, func.name))

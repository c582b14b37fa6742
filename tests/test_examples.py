"""Each public class has an example in its docstring, and every example gives what it shows."""

import inspect
import os
import subprocess
import sys
from importlib import import_module

from tests.support.site import token_for

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, ("demur", "demur.kinds", "demur.estimation"))
    for name in module.__all__
}


def test_each_public_class_has_an_example():
    classes = {name: thing for name, thing in PUBLIC.items() if inspect.isclass(thing)}
    assert [name for name, kind in classes.items() if ">>>" not in (kind.__doc__ or "")] == []


def test_the_examples_run(site, admin):
    """In a process of their own, since some of them register a kind."""
    modules = sorted({thing.__module__ for thing in PUBLIC.values() if callable(thing)})
    script = (
        "import doctest, importlib, sys\n"
        "results = [doctest.testmod(importlib.import_module(name)) for name in sys.argv[1:]]\n"
        "print(sum(r.attempted for r in results), sum(r.failed for r in results))"
    )
    env = os.environ | {"DEMUR_URL": site, "DEMUR_TOKEN": token_for(admin)}
    command = [sys.executable, "-c", script, *modules]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    attempted, failed = map(int, done.stdout.split()[-2:])
    assert (attempted > 35, failed) == (True, 0), done.stdout

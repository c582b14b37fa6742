"""Kernels are cached between processes, and never outlive the code that they were made from."""

import os
import subprocess
import sys

import pytest

INNER = """
from demur.method.compiled import kernel

@kernel
def inner():
    return {}
"""
CALLER = """
from demur.method.compiled import kernel
from package.{callee} import {callee}

@kernel
def {name}():
    return {callee}()
"""
CALL = "from package.outer import outer; print(outer(), len(outer.stats.cache_hits))"
ASIDE = """
import multiprocessing
from numba.core import event
from demur import evaluate
from demur_workers.compiling import compile_aside
from tests.support.data import blobs

for _ in range(2):
    compile_aside()
    print(len([fork.join() for fork in multiprocessing.active_children()]))
with event.install_recorder("numba:compile") as compiled:
    evaluate(blobs(200))
print(len(compiled.buffer))
"""


def test_a_kernel_is_cached_until_one_that_it_calls_changes(tmp_path):
    def answer_and_cache_hits():
        command = [sys.executable, "-c", CALL]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (package := tmp_path / "package").mkdir()
    (package / "inner.py").write_text(INNER.format(1))
    (package / "middle.py").write_text(CALLER.format(name="middle", callee="inner"))
    (package / "outer.py").write_text(CALLER.format(name="outer", callee="middle"))
    assert answer_and_cache_hits() == ["1", "0"]
    assert answer_and_cache_hits() == ["1", "1"]
    (package / "inner.py").write_text(INNER.format(22))
    assert answer_and_cache_hits() == ["22", "0"]


@pytest.mark.slow
def test_a_workers_first_start_compiles_all_that_a_default_run_needs(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}

    printed = subprocess.check_output([sys.executable, "-c", ASIDE], env=env, text=True)

    forks_at_first, forks_later, compiled_by_the_run = map(int, printed.split())
    assert (forks_at_first, forks_later, compiled_by_the_run) == (1, 0, 0)

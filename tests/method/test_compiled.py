"""Kernels are cached between processes, and never outlive the code that they were made from."""

import subprocess
import sys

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

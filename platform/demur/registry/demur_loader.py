"""Loads a Demur model, with the copy of Demur that the model carries if none is installed.

MLflow copies this file into each model, so it imports only the standard library at first.
"""

import atexit
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp
from typing import Any


def _load_pyfunc(data_path: str) -> Any:
    if find_spec("demur") is None:
        atexit.register(shutil.rmtree, folder := mkdtemp(prefix="demur-"), ignore_errors=True)
        shutil.unpack_archive(Path(data_path, "demur.zip"), folder)
        sys.path.append(folder)
    from demur.registry import _load_pyfunc

    return _load_pyfunc(str(Path(data_path, "model.demur")))

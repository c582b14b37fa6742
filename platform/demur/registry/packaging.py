"""A run's model as a folder in MLflow's format, which needs nothing from this machine."""

import io
import re
from functools import cache
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import pandas as pd
from mlflow import pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from demur.dataset import Column
from demur.method.model import Model
from demur.method.model_file import load_model
from demur.outputs.packed import cell_of
from demur.registry import demur_loader
from demur.registry.served import OUTPUTS
from demur.values import plain

_PACKAGE = Path(__file__).parents[1]
_NEEDED_TO_ANSWER = (
    *("mlflow", "numpy", "pandas", "pyarrow", "scipy", "scikit-learn", "numba", "threadpoolctl"),
    *("pydantic", "pydantic-settings", "lazy-loader", "clevercsv", "liac-arff"),
)
_SURVIVES_PARSING = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?|(?i:true|false)")


def save(model_file: bytes, table: pd.DataFrame, folder: Path) -> str:
    """`table` is the run's dataset. Only the types of its columns are read from it."""
    model, data = load_model(model_file), folder / "demur"
    data.mkdir()
    (data / "model.demur").write_bytes(model_file)
    (data / "demur.zip").write_bytes(_source())
    outputs = Schema([ColSpec(kind, name, name != "answer") for name, kind in OUTPUTS.items()])
    pyfunc.save_model(
        str(folder / "model"),
        loader_module=Path(demur_loader.__file__).stem,
        code_paths=[demur_loader.__file__],
        data_path=str(data),
        signature=ModelSignature(_inputs(model, table), outputs),
        input_example=_example(model),
        pip_requirements=[f"{name}=={version(name)}" for name in _NEEDED_TO_ANSWER],
    )
    return str(folder / "model")


def _inputs(model: Model, table: pd.DataFrame) -> Schema:
    """Values that were packed in one cell may come in that cell, or each in a column of its own."""
    names = [column.name for column in model.inputs]
    cells = dict.fromkeys(cell_of(name) for name in names if cell_of(name) not in names)
    own = [ColSpec(_type(model, c, table), c.name, cell_of(c.name) == c.name) for c in model.inputs]
    return Schema([*own, *(ColSpec(AnyType(), cell, required=False) for cell in cells)])


def _type(model: Model, column: Column, table: pd.DataFrame) -> str | AnyType:
    """MLflow refuses whole numbers for a double or a string, and cuts fractions off for a long.

    So a column that pandas reads as whole numbers takes any type, and the model checks it.
    """
    values = table[column.name].dropna()
    if column.kind in ("categorical", "predicted"):
        aliases = model.outputs.aliases if model.outputs and column.kind == "predicted" else ()
        harmless = all(map(_SURVIVES_PARSING.fullmatch, map(plain, aliases or values.unique())))
        return AnyType() if harmless else "string"
    if column.kind == "probability" and model.outputs:
        return AnyType() if model.outputs.scale in ("percentages", "scores") else "double"
    return AnyType() if (values % 1 == 0).all() else "double"


def _example(model: Model) -> pd.DataFrame:
    """A made-up case, since a real one would copy a team's data into MLflow."""
    case: dict[str, object] = {column.name: 0.5 for column in model.inputs}
    own = model.classifier and model.classifier.features_
    for read in filter(None, (own, model.gate.features_, model.gate.groups_)):
        for name, categories in zip(read.names, read.categories, strict=True):
            case[name] = 0.5 if categories is None else next(iter(categories), "unknown")
    if outputs := model.outputs:
        share = 1 / max(len(outputs.scores), 2)
        written = {"percentages": 100 * share, "logits": -1.0, "log-probabilities": -1.0}
        case |= dict.fromkeys(outputs.scores, written.get(outputs.scale, share))
        case |= dict(zip(outputs.class_columns, cycle(outputs.classes), strict=False))
    return pd.DataFrame([{column.name: case[column.name] for column in model.inputs}])


@cache
def _source() -> bytes:
    """Demur itself, since no package index holds it."""
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for path in sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.glob("*.pyi")]):
            name = ZipInfo(path.relative_to(_PACKAGE.parent).as_posix())
            archive.writestr(name, path.read_bytes(), ZIP_DEFLATED)
    return file.getvalue()

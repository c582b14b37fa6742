"""What someone passes to the client, such as a record or a NumPy number, as the API takes it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from demur.errors import InputError
from demur.method.money import Money
from demur.method.utilities import Utilities
from demur.notebook.results import Record, Run, Sweep

Profile = Utilities | Record | int


def submission(
    dataset: Record | int, profiles: Sequence[Profile], name: str | None, spec: Record
) -> Record:
    typed = [each for each in profiles if isinstance(each, Utilities)]
    return {
        "dataset_id": id_of(dataset),
        "profile_ids": [id_of(each) for each in profiles if not isinstance(each, Utilities)],
        "utilities": [str(each) for each in typed if not isinstance(each, Money)],
        "money": [each.to_dict()["money"] for each in typed if isinstance(each, Money)],
        "name": name,
        "spec": {option: plain(value) for option, value in spec.items()},
    }


def kind_of(work: Record | int) -> type[Run | Sweep]:
    return Sweep if isinstance(work, Mapping) and "runs_queued" in work else Run


def sweep_id(sweep: Record | int) -> int:
    if isinstance(sweep, Mapping) and kind_of(sweep) is not Sweep:
        raise InputError("Give a sweep's record or its id. This is the record of something else.")
    return id_of(sweep)


def path_of(work: Record | int) -> str:
    return f"/{kind_of(work).__name__.lower()}s/{id_of(work)}"


def model_id(model: Record | int) -> int:
    """A run's or a sweep's own id would name some other model."""
    if not isinstance(model, Mapping):
        return id_of(model)
    if kind_of(model) is Sweep or "experiment_id" in model:
        held = model.get("winner") or next(iter(model.get("models", ())), None)
        if held is None:
            raise InputError(
                f"{kind_of(model).__name__} {model['id']} names no model to deploy: its status "
                f"is {model['status']}. If it has not ended, deploy what `wait` returns."
            )
        return model_id(held)
    return id_of(model.get("model_id") or model)


def id_of(thing: Record | int) -> int:
    try:
        return int(thing["id"] if isinstance(thing, Mapping) else thing)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"Give a record or its id, not {thing!r:.80}.") from None


def plain(value: object) -> object:
    """Convert an option's value to a type that JSON can hold."""
    if isinstance(value, Utilities):
        return str(value)
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index | pd.Series):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value

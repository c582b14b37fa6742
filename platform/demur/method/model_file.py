"""A run's model as a file."""

from dataclasses import replace

from demur.method.archive import dump_document, opened_document
from demur.method.model import Model


def dump_model(model: Model) -> bytes:
    return dump_document(model=model.to_state())


def load_model(data: bytes, *, as_written: bool = True) -> Model:
    """The model in a file that `dump_model` wrote, in this or an earlier version of Demur.

    It takes outputs `as_written` in its run's file, or else as Demur stores and logs them.
    """
    with opened_document(data) as document:
        return replace(Model.from_state(document["model"]), as_written=as_written)

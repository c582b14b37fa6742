"""Models as files: a ZIP archive of one JSON document and NumPy arrays, never a pickle."""

import io
import json
import zlib
from dataclasses import replace
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from demur.errors import DemurError, InputError
from demur.files.nesting import check_nesting
from demur.method.model import Model
from demur.method.state import State

FORMAT_VERSION = 2

_DOCUMENT = "model.json"
# Stands in the document where an array was. No column or class can have this name.
_ARRAY = "\0array"


def dump_model(model: Model) -> bytes:
    """The model's file. The same model always gives the same bytes."""
    return dump_state({"format_version": FORMAT_VERSION, "model": model.to_state()})


def load_model(data: bytes, *, as_written: bool = True) -> Model:
    """The model in a file that `dump_model` wrote, in this or an earlier version of Demur.

    It takes outputs `as_written` in its run's file, or else as Demur stores and logs them.
    """
    try:
        document = load_state(data)
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"This model has format {document['format_version']}, and this Demur reads up to "
                f"format {FORMAT_VERSION}. Upgrade Demur."
            )
        return replace(Model.from_state(document["model"]), as_written=as_written)
    except DemurError:
        raise
    except (BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise InputError(f"This is not a Demur model, or it is damaged: {error}.") from error


def dump_state(document: State, compression: int = ZIP_DEFLATED) -> bytes:
    members: dict[str, bytes] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        name, content = f"{len(members)}.npy", io.BytesIO()
        np.save(content, np.asarray(array, order="C"), allow_pickle=False)
        members[name] = content.getvalue()
        return {_ARRAY: name}

    text = json.dumps(document, default=set_aside)
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for name, content in ({_DOCUMENT: text.encode()} | members).items():
            archive.writestr(ZipInfo(name), content, compression)  # Dated 1980, whenever written.
    return file.getvalue()


def load_state(data: bytes) -> State:
    with ZipFile(io.BytesIO(data)) as archive:

        def restore(values: dict[str, str]) -> object:
            if _ARRAY not in values:
                return values
            return np.load(io.BytesIO(archive.read(values[_ARRAY])), allow_pickle=False)

        check_nesting(text := archive.read(_DOCUMENT).decode(), "The model file")
        document: State = json.loads(text, object_hook=restore)
    return document

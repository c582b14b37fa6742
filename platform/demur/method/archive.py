"""States as files: a ZIP archive of one JSON document and NumPy arrays, never a pickle."""

import io
import json
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from demur.errors import DemurError, InputError, LimitError
from demur.method.state import State
from demur.nesting import check_nesting

FORMAT_VERSION = 2

MOST_BYTES = 10**9
"""A file that someone loads may be this large, and may unpack to as much."""

_MOST_IN_DOCUMENT = 10**8
_DOCUMENT = "model.json"
# Stands in the document where an array was. No column or class can have this name.
_ARRAY = "\0array"

FilePath = str | PathLike[str]


def dump_document(**parts: object) -> bytes:
    """A model file. The same parts always give the same bytes."""
    return dump_state({"format_version": FORMAT_VERSION, **parts})


@contextmanager
def opened_document(data: bytes, most_bytes: float = math.inf) -> Iterator[State]:
    """A model file's parts. Whatever the block finds amiss in them is reported as damage."""
    try:
        document = load_state(data, most_bytes)
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"This model has format {document['format_version']}, and this Demur reads up to "
                f"format {FORMAT_VERSION}. Upgrade Demur."
            )
        yield document
    except DemurError:
        raise
    except (
        *(BadZipFile, zlib.error, EOFError, RuntimeError, OverflowError),
        *(LookupError, TypeError, ValueError, AttributeError),
    ) as error:
        raise InputError(f"This is not a Demur model, or it is damaged: {error}.") from error


def write_file(path: FilePath, content: bytes) -> None:
    """Write it whole or not at all, so that a failure leaves any earlier file as it was."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.part")
    try:
        draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def dump_state(document: State, compression: int = ZIP_DEFLATED) -> bytes:
    members: dict[str, bytes] = {}

    def set_aside(array: object) -> object:
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, np.ndarray):
            raise InputError(f"A model file holds numbers and text, so it cannot hold {array!r}.")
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


def load_state(data: bytes, most_bytes: float = math.inf) -> State:
    with ZipFile(io.BytesIO(data)) as archive:
        unread = {member.filename: member for member in archive.infolist()}
        if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for each in unread.values()):
            raise BadZipFile("it is packed in a way that Demur never uses")
        size, text_size = sum(m.file_size for m in unread.values()), unread[_DOCUMENT].file_size
        if size > most_bytes or (most_bytes < math.inf and text_size > _MOST_IN_DOCUMENT):
            raise LimitError(
                f"The model file unpacks to {size:,} bytes, {text_size:,} of them JSON. The limits "
                f"are {most_bytes:,} and {_MOST_IN_DOCUMENT:,}; max_bytes raises the first."
            )

        def read(name: str) -> bytes:
            """Each is read once and to its stated size, so that the sum above bounds the work."""
            with archive.open(member := unread.pop(name)) as content:
                return content.read(member.file_size)

        def restore(values: dict[str, str]) -> object:
            return _array(read(values[_ARRAY])) if _ARRAY in values else values

        check_nesting(text := read(_DOCUMENT).decode(), "The model file")
        document: State = json.loads(text, object_hook=restore)
    return document


def _array(content: bytes) -> np.ndarray:
    """Unlike `np.load`, this sets no memory aside for a shape that the header only claims."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, _, kind = np.lib.format.read_array_header_1_0(file)
    return np.frombuffer(content, kind, offset=file.tell()).reshape(shape).copy()

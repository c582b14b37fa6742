"""Moving a search's evaluations in and out of PostgreSQL in its binary COPY format."""

from hashlib import sha256

import numpy as np
from sqlalchemy.orm import Session

from demur.errors import ConflictError
from demur.method.monitor import current_monitor
from demur.method.search.result import Evaluations
from demur.store.database import driver_connection

_NUMBERS = {
    "search_id": ">i8",
    "position": ">i4",
    "size": ">i2",
    "tp": ">i4",
    "fn": ">i4",
    "fp": ">i4",
    "tn": ">i4",
    "score": ">f8",
}
_FIGURES = ("size", "tp", "fn", "fp", "tn", "score")
_COLUMNS = ", ".join([*_NUMBERS, "subset"])
_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"
_CHUNK_ROWS = 2**14


def write_evaluations(session: Session, search_id: int, evaluations: Evaluations) -> None:
    layout = _row_layout(evaluations.subsets.shape[1])
    rows = np.empty(min(len(evaluations), _CHUNK_ROWS), layout)
    rows["fields"], rows["search_id"] = len(_NUMBERS) + 1, search_id
    for name in (*_NUMBERS, "subset"):
        rows[f"{name} length"] = layout[name].itemsize

    statement = f"COPY evaluations ({_COLUMNS}) FROM STDIN (FORMAT binary)"
    for start in range(0, len(evaluations), _CHUNK_ROWS):
        current_monitor().progress("Storing the evaluations", start, len(evaluations))
        stop = min(start + _CHUNK_ROWS, len(evaluations))
        chunk = rows[: stop - start]
        chunk["position"] = np.arange(start, stop)
        chunk["subset"] = evaluations.subsets[start:stop]
        for name in _FIGURES:
            chunk[name] = getattr(evaluations, name)[start:stop]
        # One COPY for each chunk, since the driver would buffer a long one, and hide its pace.
        with driver_connection(session).cursor().copy(statement) as copy:
            copy.write(_HEADER + chunk.tobytes() + _TRAILER)


def read_evaluations(session: Session, search_id: int, n_features: int) -> Evaluations:
    statement = (
        f"COPY (SELECT {_COLUMNS} FROM evaluations WHERE search_id = %s ORDER BY position) "
        "TO STDOUT (FORMAT binary)"
    )
    content = bytearray()
    with driver_connection(session).cursor().copy(statement, [search_id]) as copy:
        for block in copy:
            content += block
    body = memoryview(content)[len(_HEADER) : -len(_TRAILER)]
    layout = _row_layout(-(-n_features // 8))
    rows = np.frombuffer(body, layout, count=len(body) // layout.itemsize)
    if rows.nbytes != len(body) or (rows["position"] != np.arange(len(rows))).any():
        raise ConflictError(f"Evaluations of search {search_id} were changed or removed.")
    size, tp, fn, fp, tn = (rows[name].astype(np.int32) for name in _FIGURES[:-1])
    return Evaluations(rows["subset"].copy(), size, tp, fn, fp, tn, rows["score"].astype(float))


def evaluations_hash(evaluations: Evaluations) -> str:
    """The SHA-256 of the subsets, then of each other column as big-endian numbers."""
    digest = sha256(evaluations.subsets.tobytes())
    for name in _FIGURES:
        digest.update(getattr(evaluations, name).astype(_NUMBERS[name]).tobytes())
    return digest.hexdigest()


def _row_layout(subset_bytes: int) -> np.dtype[np.void]:
    """A row is its number of fields, then each field after its length in bytes."""
    fields: list[tuple[str, str]] = [("fields", ">i2")]
    for name, kind in {**_NUMBERS, "subset": f"({subset_bytes},)u1"}.items():
        fields += [(f"{name} length", ">i4"), (name, kind)]
    return np.dtype(fields)

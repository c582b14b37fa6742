"""A dataset as stored bytes, and the hash of its content."""

import hashlib
import io
import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from demur.dataset import Column, Dataset, plain_outputs
from demur.outputs.shape import Outputs

_COLUMNS_KEY, _OUTPUTS_KEY = b"demur.columns", b"demur.outputs"
_ERASED_KEY = b"demur.erased"


def to_parquet(dataset: Dataset) -> bytes:
    table = pa.Table.from_pandas(dataset.frame, preserve_index=False)
    columns = json.dumps([asdict(column) for column in dataset.columns])
    metadata = {_COLUMNS_KEY: columns, _OUTPUTS_KEY: _shape(dataset)}
    if dataset.erased is not None:
        metadata[_ERASED_KEY] = np.packbits(dataset.erased).tobytes().hex()
    file = io.BytesIO()
    pq.write_table(table.replace_schema_metadata(metadata), file, compression="zstd")
    return file.getvalue()


def from_parquet(content: bytes) -> Dataset:
    table = pq.ParquetFile(io.BytesIO(content)).read()
    columns = tuple(Column(**column) for column in json.loads(table.schema.metadata[_COLUMNS_KEY]))
    shape = table.schema.metadata.get(_OUTPUTS_KEY)
    outputs = Outputs.model_validate_json(shape) if shape else plain_outputs(columns)
    erased = None
    if bits := table.schema.metadata.get(_ERASED_KEY):
        packed = np.frombuffer(bytes.fromhex(bits.decode()), np.uint8)
        erased = np.unpackbits(packed, count=len(table)).astype(bool)
    return Dataset(table.to_pandas(), columns, outputs, erased)


def content_hash(dataset: Dataset) -> str:
    """SHA-256 of names, kinds and values, in a form that no library or file format can change.

    Stored runs cite this hash, so the form is fixed. Each column gives a JSON line (name, kind,
    class, type, rows), a byte for each row that is 1 where the cell is missing, and then its
    other cells: numbers as little-endian doubles, times as little-endian microseconds since
    1970, and each text as UTF-8 followed by a zero byte. The shape of a model's outputs comes
    last, as JSON, unless it is a probability for each class.
    """
    digest = hashlib.sha256()
    for column in dataset.columns:
        series = dataset.frame[column.name]
        form, values = _canonical(series.dropna())
        line = [column.name, column.kind, column.class_name, form, len(series)]
        digest.update(json.dumps(line).encode() + b"\n")
        digest.update(series.isna().to_numpy(np.uint8).tobytes())
        digest.update(values)
    digest.update(_shape(dataset).encode())
    return digest.hexdigest()


def _shape(dataset: Dataset) -> str:
    """The shape of the outputs, or nothing if the columns tell it."""
    if dataset.outputs is None or dataset.outputs == plain_outputs(dataset.columns):
        return ""
    return json.dumps(dataset.outputs.model_dump(exclude_defaults=True), sort_keys=True)


def _canonical(values: pd.Series) -> tuple[str, bytes]:
    if values.dtype.kind in "fiu":
        return "number", (values.to_numpy(np.float64) + 0.0).astype("<f8").tobytes()
    if values.dtype.kind == "M":
        return "time", values.dt.as_unit("us").astype("int64").to_numpy("<i8").tobytes()
    return "text", "".join(f"{text}\0" for text in values.tolist()).encode()

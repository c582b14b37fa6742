"""What it costs to refuse a file past each default limit: python -m benchmarks.limits

Each file is read in a child process, under a cap on memory and CPU time. The baseline is reading
a narrow table that is just inside the limit on rows. No refusal should cost more.
"""

import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import Figure, report
from demur.errors import InputError
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings

LIMITS = Settings.model_construct()
MEMORY_CAP = 4 * 2**30
SECONDS_CAP = 20
MEGABYTE = 10**6


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    refusal: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def measure(path: Path) -> Cost:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(_read_under_caps, path).result()


def _read_under_caps(path: Path) -> Cost:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))
    start, refusal = time.process_time(), ""
    try:
        read_dataset(path, ReadingSpec(), LIMITS)
    except InputError as error:
        refusal = str(error)
    seconds = time.process_time() - start
    # Not getrusage, whose peak includes the parent's.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return Cost(seconds, int(peak) * 1024 / MEGABYTE, refusal)


def narrow_table(rows: int) -> bytes:
    """A gzip file may be many joined, so a large one takes no time to make."""
    lines = [f"{n % 97}.5,{n % 89}.25,{n % 83},{n % 79},{'ab'[n % 2]}\n" for n in range(1000)]
    start = "w,x,y,z,label\n" + "".join(lines[: rows % 1000])
    return gzip.compress(start.encode()) + gzip.compress("".join(lines).encode()) * (rows // 1000)


def wide_sheet(path: Path, rows: int) -> None:
    """Each row has a value in its first cell, and one in the last that the limit allows."""
    book = openpyxl.Workbook()
    for _ in range(rows):
        book.worksheets[0].append({1: 1, LIMITS.max_columns: 1})
    book.save(path)


def past_limits(path: Path) -> Iterator[tuple[str, str]]:
    """Write each file in turn, and give its name and the words that its refusal must hold."""
    with path.open("wb") as file:
        file.truncate(LIMITS.max_file_bytes + 1)
    yield "One byte too many", "MAX_FILE_BYTES"
    path.write_bytes(narrow_table(LIMITS.max_rows + 1))
    yield "One row too many", "MAX_ROWS"
    path.write_bytes(narrow_table(10 * LIMITS.max_rows))
    yield "Ten times the rows, gzipped to fit", "MAX_ROWS"
    names = [f"x{n}" for n in range(LIMITS.max_columns + 1)]
    path.write_text(",".join(names) + "\n" + ("1," * LIMITS.max_columns + "1\n") * 1000)
    yield "One column too many", "MAX_COLUMNS"
    classes = "".join(f"0.5,c{n}\n" for n in range(LIMITS.max_classes + 1))
    path.write_text("x,label\n" + classes * 1000)
    yield "One class too many, in a million rows", "MAX_CLASSES"

    zeros = b"0" * MEGABYTE
    path.write_bytes(gzip.compress(zeros) * 10_000)
    yield "gzip that unpacks to 10 GB", "MAX_FILE_BYTES"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(1001):
            sheet.write(zeros)
    yield "Excel that unpacks past 1 GB", "MAX_FILE_BYTES"
    wide_sheet(path, 70_000)
    yield "Sparse Excel sheet of 140 million cells", "MAX_FILE_BYTES"
    repeated = pa.DictionaryArray.from_arrays(np.zeros(MEGABYTE, np.int8), ["a" * 100_000])
    pq.write_table(pa.table({"label": repeated}), path)
    yield "Parquet with 100 GB of one text", "MAX_FILE_BYTES"
    declarations = "".join(f"@attribute {name} real\n" for name in names[1:])
    path.write_text(f"@relation r\n{declarations}@data\n" + "{0 1}\n" * MEGABYTE)
    yield "Sparse ARFF of 2 billion cells", "MAX_FILE_BYTES"
    record = ", ".join(f'"{name}": 1' for name in names[1:])
    path.write_text(f"{{{record}}}\n" + "{}\n" * MEGABYTE)
    yield "Sparse JSON Lines of 2 billion cells", "MAX_FILE_BYTES"


def main() -> int:
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        path.write_bytes(narrow_table(LIMITS.max_rows))
        baseline = measure(path)
        if baseline.refusal:
            sys.exit(f"The baseline was refused: {baseline.refusal}")
        for name, words in past_limits(path):
            cost = measure(path)
            if words not in cost.refusal:
                sys.exit(f"{name}: {cost.refusal or 'not refused'}")
            ratio = max(cost.seconds / baseline.seconds, cost.megabytes / baseline.megabytes)
            figures.append(Figure(name, ratio, 1, str(cost), at_most=True))
    return report(f"The larger share of the baseline's CPU time or memory ({baseline})", figures)


if __name__ == "__main__":
    sys.exit(main())

"""Whether reading a model's outputs takes time and memory in proportion to the rows.

./run python -m benchmarks.outputs
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import Figure, report
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import Settings
from tests.outputs.shapes import SHAPES, saved

FORMS = {
    "prefix": "CSV",
    "scikit-learn, a tuned cut": "CSV",
    "the best two": "CSV",
    "Spark": "Parquet",
    "lists": "CSV",
    "transformers, every score": "JSON Lines",
}
SIZES = (300, 250_000, 1_000_000)  # The first gives the cost of starting.


def write(file: Path, name: str, rows: int) -> None:
    file.write_bytes(saved(SHAPES[name].table(rows=rows)[1], FORMS[name]))


def read(file: Path) -> tuple[float, float]:
    """The CPU time in seconds, and the process's peak memory in MB."""
    start = time.process_time()
    assert read_dataset(file, ReadingSpec(), Settings()).dataset.outputs
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main() -> int:
    figures = []
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, fresh:
        for name, form in FORMS.items():
            costs = []
            for rows in SIZES:
                fresh.submit(write, file := Path(folder) / "table", name, rows).result()
                costs.append(min(fresh.submit(read, file).result() for _ in range(2)))
            for (start, small, large), unit in zip(
                zip(*costs, strict=True), ("s", "MB"), strict=True
            ):
                growth, detail = (large - start) / (small - start), f"{large:,.1f} {unit}"
                figures.append(Figure(f"{name}, {form}", growth, 5, detail, at_most=True))
    return report("A million rows, over 250,000", figures)


if __name__ == "__main__":
    sys.exit(main())

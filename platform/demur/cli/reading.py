"""Reading the table that a command is to store, before any database is started."""

from pathlib import Path

from demur.cli.output import print_notes
from demur.datasets.datasets import NewDataset, read_upload
from demur.files.limits import check_bytes
from demur.files.spec import ReadingSpec
from demur.settings import load_settings


def read_file(file: Path, reading: ReadingSpec, name: str | None) -> NewDataset:
    settings = load_settings()
    check_bytes(file.stat().st_size, settings)
    new = read_upload(settings, file.read_bytes(), file.name, reading, name)
    print_notes(*new.preview.warnings)
    return new

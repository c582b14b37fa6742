"""Reading the table that a command is given, and showing how it would be read."""

from pathlib import Path

import click

from demur.cli.options import FILE, json_option, spec_options
from demur.cli.output import console, print_notes, print_result, print_table
from demur.datasets.datasets import NewDataset, read_upload
from demur.files.limits import check_bytes
from demur.files.preview import ColumnPreview, Preview
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.settings import load_settings
from demur.wording import counted


@click.command()
@click.argument("file", type=FILE)
@spec_options(ReadingSpec)
@json_option
def inspect(file: Path, spec: ReadingSpec, as_json: bool) -> None:
    """Show how a file would be read. Nothing is stored, and no database is needed."""
    preview = read_dataset(file, spec, load_settings()).preview
    print_result(as_json, preview, _print_preview)


def _print_preview(preview: Preview) -> None:
    out = console()
    shape = f"{counted(preview.rows, 'row')}, {counted(len(preview.columns), 'column')}"
    out.print(f"{_printable(preview.name)}: {shape} ({preview.layout})\n", soft_wrap=True)
    if preview.found:
        out.print(f"{preview.found}\n", soft_wrap=True)
    print_table(
        ["Column", "Kind", "Missing", "Distinct", "Range"],
        (
            [_printable(c.name), c.kind, f"{c.missing:,}", f"{c.distinct:,}", _range(c)]
            for c in preview.columns
        ),
    )
    out.print()
    print_table(
        ["Class", "Rows", "Share"],
        (
            [_printable(name), f"{count:,}", f"{count / preview.rows:.1%}"]
            for name, count in preview.classes.items()
        ),
    )
    if preview.warnings:
        out.print()
    for warning in preview.warnings:
        out.print(f"Warning: {warning}", soft_wrap=True)


def _range(column: ColumnPreview) -> str:
    ends = (column.low, column.high) if column.low is not None else ()
    return " to ".join(f"{end:.6g}" if isinstance(end, float) else str(end)[:10] for end in ends)


def _printable(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot steer the terminal."""
    return text if text.isprintable() else repr(text)


def read_file(file: Path, reading: ReadingSpec, name: str | None) -> NewDataset:
    settings = load_settings()
    check_bytes(file.stat().st_size, settings)
    new = read_upload(settings, file.read_bytes(), file.name, reading, name)
    print_notes(*filter(None, [new.preview.found]), *new.preview.warnings)
    return new

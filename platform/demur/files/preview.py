"""How a file was read, for a person to check before anything is stored."""

from pydantic import BaseModel

from demur.dataset import ColumnKind
from demur.errors import InputError


class Layout(BaseModel):
    """How the file was split into cells. What does not apply to its format is None."""

    format: str
    gzipped: bool = False
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header: int | None = None
    """The line that holds the column names; 0 when there is none."""

    def __str__(self) -> str:
        parts = [
            f"{self.format}, gzipped" if self.gzipped else self.format,
            self.encoding,
            self.separator and f"separator: {self.separator}",
            self.sheet and f"sheet: {self.sheet}",
            {None: None, 0: "no header"}.get(self.header, f"header on line {self.header}"),
        ]
        return ", ".join(filter(None, parts))


class ColumnPreview(BaseModel):
    name: str
    kind: ColumnKind
    missing: int
    distinct: int
    low: float | str | None = None
    """The smallest number or the earliest date; None for text."""
    high: float | str | None = None


class Preview(BaseModel):
    name: str
    rows: int
    found: str | None = None
    """The outputs of your own model that the table holds, in a sentence; null if it has none."""
    label: str | None
    label_guessed: bool = False
    classes: dict[str, int]
    columns: list[ColumnPreview]
    repeated_rows: int
    """Rows that equal an earlier one, identifier and ignored columns aside."""
    warnings: list[str]
    first_rows: list[list[str | None]]
    layout: Layout
    problem: str | None = None
    """Why the table cannot be used as it stands."""


class ColumnsError(InputError):
    """The file splits into columns, but one needs correcting. `preview` shows them all."""

    def __init__(self, preview: Preview) -> None:
        super().__init__(preview.problem)
        self.preview = preview

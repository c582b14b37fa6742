"""`demur run --model`: a table with the outputs of a model that the team keeps in MLflow."""

from pathlib import Path

from demur.cli.output import print_notes
from demur.dataset import frame_as_file
from demur.datasets.datasets import NewDataset, name_after, read_upload
from demur.errors import InputError
from demur.files.as_pandas import AsPandas
from demur.files.reading import read_dataset
from demur.files.spec import ReadingSpec
from demur.registry.scoring import score
from demur.settings import load_settings
from demur.wording import listed

_ABOUT_OUTPUTS = {"score", "predicted", "probabilities", "positive", "classes", "scale"}


def scored_file(
    file: Path, uri: str, reading: ReadingSpec, name: str | None
) -> tuple[NewDataset, str]:
    """The file's rows with the model's outputs, and the model's name and version."""
    settings = load_settings()
    read = read_dataset(file, ReadingSpec(**reading.model_dump(exclude=_ABOUT_OUTPUTS)), settings)
    table = read.dataset
    if table.outputs:
        raise InputError(
            f"The file seems to hold a model's outputs already, in {listed(table.outputs.columns)}."
            " Leave out --model, or name those columns with --ignore or --numeric."
        )
    outputs, version = score(uri, table, rows := AsPandas(file, read.table, reading))
    if padded := [name for name in rows.padded if name in table.features]:
        print_notes(
            f"The model got the text in {listed(padded)} with the spaces around it, as pandas "
            "reads it. If it was trained without them, take them out of the file."
        )
    if taken := outputs.columns.intersection(table.frame.columns).tolist():
        outputs = outputs.add_prefix("model_")
        print_notes(f"The file has {listed(taken)}, so the model's outputs begin with 'model_'.")
    spec = ReadingSpec(
        label=table.label,
        numeric=table.names("numeric"),
        categorical=table.names("categorical"),
        identifier=table.names("identifier"),
        ignore=table.names("ignored"),
        **reading.model_dump(include=_ABOUT_OUTPUTS),
    )
    content = frame_as_file(table.frame.join(outputs))
    stored_as = f"{name_after(file.name)} scored.parquet"
    new = read_upload(settings, content, stored_as, spec, name or name_after(file.name))
    if new.dataset.outputs is None:
        raise InputError(
            f"The model gave {listed(outputs.columns)}, in which Demur finds no scores. A gate "
            "needs probabilities: log a model that gives them, or name its score with --score."
        )
    print_notes(
        *dict.fromkeys(filter(None, [new.preview.found, *read.preview.warnings])),
        f"The figures hold only if {version} was not trained or tuned on these rows.",
    )
    return new, version

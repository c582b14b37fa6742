"""A spot check's inputs, without those that would tell its reviewer what a model said."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.dataset import OUTPUT_KINDS
from demur.datasets.tables import DatasetRow
from demur.files.single import Value
from demur.method.model import Model
from demur.outputs import names
from demur.outputs.frames import other_scores
from demur.outputs.packed import cell_of
from demur.runs.tables import ModelRow, RunRow
from demur.serving.tables import VersionRow
from demur.values import Spellings, loose, tidy

_PROSE = 4
"""A text of so many words is no score or class. Whatever its name, it may be what is judged."""

Kinds = set[tuple[str, str]]
"""The name and the kind of each column."""


def dataset_columns(session: Session, deployment_id: int) -> Kinds:
    """Those of every version's dataset, since callers go on sending what an earlier one read."""
    served = select(RunRow.dataset_id).select_from(VersionRow).join(ModelRow).join(RunRow)
    own = DatasetRow.id.in_(served.where(VersionRow.deployment_id == deployment_id))
    previews = session.scalars(select(DatasetRow.preview["columns"]).where(own))
    return {(column["name"], column["kind"]) for columns in previews for column in columns}


def blinded(inputs: Mapping[str, Value], model: Model, columns: Kinds) -> dict[str, Value]:
    """Leave out a model's scores and answers, and the label.

    A dataset says which of its columns those are. A feature stays unless its name plainly says that
    it is one too, and any other column goes at the first sign.
    """
    labels = {name for name, kind in columns if kind == "label"}
    known = labels | {name for name, kind in columns if kind in OUTPUT_KINDS}
    if model.outputs:
        known.update(model.outputs.columns, other_scores(model.outputs, inputs))
    features = {_cell(name) for name, kind in columns if kind in ("numeric", "categorical")}
    topic = {word for name in (*labels, *model.classes) for word in names.words(name)}
    classes = Spellings(model.classes)

    def tells(name: str, value: Value) -> bool:
        if _cell(name) in features:
            is_score = names.says_only_score(name, topic) and not names.is_vague(name)
            return is_score or names.says_answers(name)
        cued = names.says_score(name) or names.may_say_answers(name) or names.says_truth(name)
        place, prose = name.removeprefix(cell_of(name))[1:-1], len(str(value).split()) >= _PROSE
        return (cued and not prose) or any(
            _names_a_class(each, classes) for each in (name, place, value)
        )

    known.update(name for name, value in inputs.items() if tells(name, value))
    hidden = set(map(_cell, known))
    return {name: value for name, value in inputs.items() if _cell(name) not in hidden}


def _cell(name: str) -> str:
    """A list's parts go together, since the mere name of one may be the model's answer."""
    return cell_of(tidy(name)).casefold()


def _names_a_class(value: Value, classes: Spellings) -> bool:
    """A number does not count: any column may hold a 0 or a 1."""
    found = classes.match(value)
    return found is not None and not loose(found).isdecimal()

"""Whether a deployment's callers could go on unchanged with another model."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from demur.datasets.tables import DatasetRow
from demur.errors import ConflictError
from demur.files.preview import Preview
from demur.method.model import Model
from demur.runs.models import scoring_model
from demur.runs.tables import ModelRow, RunRow
from demur.serving.tables import DeploymentRow, PredictionRow
from demur.wording import listed

_RECENT_CASES = 100


class IncompatibleError(ConflictError):
    """The new model may break callers, so switching to it needs explicit consent."""


def refuse_incompatible(
    session: Session, deployment: DeploymentRow, live: ModelRow, other: ModelRow
) -> None:
    if found := differences(session, deployment, live, other):
        raise IncompatibleError(
            f"The model of run {other.run_id} may break the callers of {deployment.name!r}: "
            f"{found}. Choose another name, or allow an incompatible model."
        )


def differences(
    session: Session,
    deployment: DeploymentRow,
    live: ModelRow,
    other: ModelRow,
    *,
    in_reading: bool = False,
) -> str:
    """How the other model differs for callers, or only `in_reading` what they send."""
    try:
        old = scoring_model(session, live)
    except ConflictError:
        return ""  # Its file is damaged, so no caller is being answered.
    new = scoring_model(session, other)
    kinds, sent = (
        {c.name.casefold(): c.kind for c in old.inputs},
        columns_sent(session, deployment, live),
    )
    needed = {column.name.casefold(): column for column in new.inputs}
    meant, own = _meanings(old), old.outputs.class_columns if old.outputs else ()
    classes = {
        "it never answers": sorted(set(old.classes) - set(new.classes)),
        "it can also answer": sorted(set(new.classes) - set(old.classes)),
    }
    reading = {
        "it needs columns that callers do not send,": [
            column.name for key, column in needed.items() if key not in sent and key not in kinds
        ],
        "it reads another kind of value in": [
            column.name
            for key, column in needed.items()
            if kinds.get(key, column.kind) != column.kind
        ],
        "it gives another meaning to": [
            name for name, meaning in _meanings(new).items() if meant.get(name, meaning) != meaning
        ],
    }
    answers = {"it no longer serves the answers in": [n for n in own if n.casefold() not in needed]}
    changes = reading if in_reading else classes | reading | answers
    return "; ".join(f"{change} {listed(names)}" for change, names in changes.items() if names)


def _meanings(model: Model) -> dict[str, object]:
    """How the model reads each column of the outputs that callers send."""
    if (outputs := model.outputs) is None:
        return {}
    classes = outputs.class_of_scores
    scores: dict[str, object] = {
        name: (outputs.scale, classes.get(name)) for name in outputs.scores
    }
    return scores | dict.fromkeys(outputs.class_columns, outputs.aliases)


def columns_sent(session: Session, deployment: DeploymentRow, live: ModelRow) -> set[str]:
    """The columns that all recent cases came with or, before any has, the live model's table's."""
    recent = select(PredictionRow.inputs).filter_by(deployment_id=deployment.id)
    found = session.scalars(recent.order_by(PredictionRow.id.desc()).limit(_RECENT_CASES))
    if cases := [inputs for inputs in found if inputs is not None]:
        return set.intersection(*({name.casefold() for name in inputs} for inputs in cases))
    stored = session.get_one(DatasetRow, session.get_one(RunRow, live.run_id).dataset_id)
    return {column.name.casefold() for column in Preview.model_validate(stored.preview).columns}

"""The indexes by which a filtered list of predictions costs no more as the log grows."""

from sqlalchemy import Index

from demur.store.tables.deployments import LabelRow, OutcomeRow, PredictionRow

Index(None, PredictionRow.deployment_id, PredictionRow.created_at, PredictionRow.id)
Index(None, PredictionRow.deployment_id, PredictionRow.predicted, PredictionRow.id)
Index(None, PredictionRow.deployment_id, PredictionRow.version, PredictionRow.id)
Index(None, LabelRow.deployment_id, LabelRow.prediction_id)
Index(None, OutcomeRow.deployment_id, OutcomeRow.outcome, OutcomeRow.prediction_id)
Index(
    "predictions_rejected_idx",
    PredictionRow.deployment_id,
    PredictionRow.id,
    postgresql_where=PredictionRow.rejected,
)

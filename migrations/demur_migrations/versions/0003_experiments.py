"""Datasets, splits, profiles, experiments, and all that runs produce."""

import sqlalchemy as sa
from alembic import op

from demur_migrations.columns import catalogued, row, work
from demur_migrations.guards import append_only, final

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "blob_chunks",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("digest", "position"),
    )
    op.create_table(
        "datasets",
        *catalogued(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("features", sa.BigInteger(), nullable=False),
        sa.Column("classes", sa.BigInteger(), nullable=False),
        sa.Column("has_probabilities", sa.Boolean(), nullable=False),
        sa.Column("content_hash", sa.Text(), nullable=False),
        sa.Column("table_blob", sa.Text(), nullable=False),
        sa.Column("preview", sa.JSON(), nullable=False),
        sa.Column("file_name", sa.Text()),
        sa.Column("file_blob", sa.Text()),
        sa.Column("reading", sa.JSON()),
        sa.UniqueConstraint("team_id", "name", "version"),
    )
    op.create_index("datasets_team_id_idx", "datasets", ["team_id"])
    op.create_table(
        "splits",
        *catalogued(),
        sa.Column("dataset_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("training_rows", sa.BigInteger(), nullable=False),
        sa.Column("held_out_rows", sa.BigInteger(), nullable=False),
        sa.Column("assignment_blob", sa.Text(), nullable=False),
        sa.Column("held_out_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"]),
        sa.UniqueConstraint("dataset_id", "assignment_blob"),
    )
    op.create_index("splits_held_out_hash_idx", "splits", ["held_out_hash"])
    op.create_index("splits_team_id_idx", "splits", ["team_id"])
    op.create_table(
        "profiles",
        *catalogued(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("utilities", sa.JSON(), nullable=False),
        sa.Column("rationale", sa.Text(), nullable=False),
        sa.Column("answers", sa.JSON()),
        sa.Column("money_per_unit", sa.Double()),
        sa.Column("currency", sa.Text()),
        sa.UniqueConstraint("team_id", "name", "version"),
    )
    op.create_index("profiles_team_id_idx", "profiles", ["team_id"])
    op.create_table(
        "experiments",
        *catalogued(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.BigInteger(), nullable=False),
        sa.Column("split_id", sa.BigInteger(), nullable=False),
        sa.Column("profile_ids", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"]),
        sa.ForeignKeyConstraint(["split_id"], ["splits.id"]),
    )
    op.create_index("experiments_dataset_id_idx", "experiments", ["dataset_id"])
    op.create_index("experiments_team_id_idx", "experiments", ["team_id"])
    op.create_table(
        "runs",
        *work(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("experiment_id", sa.BigInteger(), nullable=False),
        sa.Column("dataset_id", sa.BigInteger(), nullable=False),
        sa.Column("split_id", sa.BigInteger(), nullable=False),
        sa.Column("profile_ids", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("versions", sa.JSON()),
        sa.Column("net_gain", sa.Double()),
        sa.Column("low", sa.Double()),
        sa.Column("high", sa.Double()),
        sa.Column("verdict", sa.Text()),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"]),
        sa.ForeignKeyConstraint(["experiment_id"], ["experiments.id"]),
        sa.ForeignKeyConstraint(["split_id"], ["splits.id"]),
    )
    op.create_index("runs_dataset_id_idx", "runs", ["dataset_id"])
    op.create_index("runs_experiment_id_idx", "runs", ["experiment_id"])
    op.create_index(
        "runs_net_gain_idx",
        "runs",
        [sa.literal_column("net_gain DESC NULLS LAST"), sa.literal_column("id DESC")],
    )
    op.create_index("runs_split_id_idx", "runs", ["split_id"])
    op.create_index("runs_team_id_idx", "runs", ["team_id"])
    op.create_table(
        "models",
        *catalogued(),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("profile_id", sa.BigInteger(), nullable=False),
        sa.Column("gate", sa.Text(), nullable=False),
        sa.Column("model_blob", sa.Text(), nullable=False),
        sa.Column("cases_blob", sa.Text(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("net_gain", sa.Double(), nullable=False),
        sa.Column("low", sa.Double()),
        sa.Column("high", sa.Double()),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("mlflow_run_id", sa.Text()),
        sa.Column("model_uri", sa.Text()),
        sa.Column("mirror_error", sa.Text()),
        sa.ForeignKeyConstraint(["profile_id"], ["profiles.id"]),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
        sa.UniqueConstraint("run_id", "position"),
    )
    op.create_index("models_profile_id_idx", "models", ["profile_id"])
    op.create_index("models_team_id_idx", "models", ["team_id"])
    op.create_table(
        "searches",
        *row(),
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("model_id", sa.BigInteger()),
        sa.Column("chosen", sa.Boolean(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("evaluations_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"]),
    )
    op.create_index("searches_run_id_idx", "searches", ["run_id"])
    op.create_table(
        "evaluations",
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("search_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("tp", sa.Integer(), nullable=False),
        sa.Column("fn", sa.Integer(), nullable=False),
        sa.Column("fp", sa.Integer(), nullable=False),
        sa.Column("tn", sa.Integer(), nullable=False),
        sa.Column("size", sa.SmallInteger(), nullable=False),
        sa.Column("subset", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("search_id", "position"),
    )
    op.create_table(
        "shared_parts",
        sa.Column("work", sa.Text(), primary_key=True),
        sa.Column("work_id", sa.BigInteger(), primary_key=True),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("position", sa.BigInteger(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )

    for table in ("blob_chunks", "searches", "evaluations"):
        append_only(table)
    for table in ("datasets", "splits", "profiles", "experiments"):
        final(table)
    final("runs", once_finished=True)
    final("models", "mlflow_run_id", "model_uri", "mirror_error")

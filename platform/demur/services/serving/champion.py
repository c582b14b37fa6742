"""Keeping MLflow's registered model of a deployment, and its `champion` alias, up to date."""

from sqlalchemy import select, update

from demur.services.audit import Action, record
from demur.services.mirror import MlflowError, mirror_run, registry_session
from demur.services.names import registry_names
from demur.services.work import Job
from demur.store.tables.deployments import DeploymentRow, VersionRow
from demur.store.tables.runs import ModelRow


def mirror_deployment(job: Job, deployment_id: int) -> None:
    """Register each version that MLflow may lack, oldest first, and leave the alias on the last."""
    this = update(DeploymentRow).filter_by(id=deployment_id)
    models = select(ModelRow).join(VersionRow).where(VersionRow.deployment_id == deployment_id)
    try:
        with job.db.transaction() as session:
            unlogged = {m.run_id for m in session.scalars(models) if m.model_uri is None}
        for run_id in unlogged:
            mirror_run(job, run_id)
        with registry_session(job.db) as (registry, session):
            deployment = session.get_one(DeploymentRow, deployment_id)
            teams = registry_names(session, deployment.team_id)
            done = before = deployment.mirrored_version
            later = models.add_columns(VersionRow.number).where(VersionRow.number >= (done or 0))
            for model, number in session.execute(later.order_by(VersionRow.number)).all():
                if not (model.model_uri and model.mlflow_run_id):
                    break  # It went live just now, and that switch has queued a job of its own.
                for team in teams:
                    registry.crown(team, deployment.name, model.mlflow_run_id, model.model_uri)
                done = number
            session.execute(this.values(mirrored_version=done, mirror_error=None))
            if done != before:
                record(session, None, Action.MIRRORED, deployment, mirrored_version=done)
    except MlflowError as error:
        with job.db.transaction() as session:
            session.execute(this.values(mirror_error=str(error)))
        raise

"""Keeping MLflow's registered model of a deployment, and its `champion` alias, up to date."""

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from demur.accounts.names import former_names
from demur.accounts.tables import Team
from demur.runs.jobs import BEHIND_SINGLE_RUNS, MIRROR_RUN
from demur.runs.mirror import MlflowError, mirror_run, registry_session
from demur.runs.tables import ModelRow
from demur.serving.jobs import MIRROR_DEPLOYMENT, REBUILD_MIRROR
from demur.serving.tables import DeploymentRow, VersionRow
from demur.store.audit import Action, record
from demur.store.queue import enqueue
from demur.store.tables import AuditEvent
from demur.work.attempts import Job


@MIRROR_DEPLOYMENT.done_by
def mirror_deployment(job: Job, deployment_id: int) -> None:
    """Register each version that MLflow may lack, oldest first, and leave the alias on the last."""
    this = update(DeploymentRow).filter_by(id=deployment_id)
    models = select(ModelRow).join(VersionRow).where(VersionRow.deployment_id == deployment_id)
    try:
        with job.db.transaction() as session:
            runs = {model.run_id for model in session.scalars(models)}
        for run_id in sorted(runs):
            mirror_run(job, run_id)
        with registry_session(job.db) as (registry, session):
            deployment = session.get_one(DeploymentRow, deployment_id)
            teams = _registry_names(session, deployment.team_id)
            done = before = deployment.mirrored_version
            first = done if done and registry.has_deployment(teams[-1], deployment.name) else 0
            later = models.add_columns(VersionRow.number).where(VersionRow.number >= first)
            for model, number in session.execute(later.order_by(VersionRow.number)).all():
                if not (model.model_uri and model.mlflow_run_id):
                    break  # It went live just now, and that switch has queued a job of its own.
                for team in teams:
                    registry.set_champion(
                        team, deployment.name, model.mlflow_run_id, model.model_uri
                    )
                done = number
            session.execute(this.values(mirrored_version=done, mirror_error=None))
            if done != before:
                record(session, None, Action.MIRRORED, deployment, mirrored_version=done)
    except MlflowError as error:
        with job.db.transaction() as session:
            session.execute(this.values(mirror_error=str(error)))
        raise


@REBUILD_MIRROR.done_by
def rebuild_mirror(job: Job) -> None:
    """Copy everything again if this is not the MLflow that it was copied to."""
    logged = select(ModelRow).where(ModelRow.model_uri.is_not(None))
    registered = select(DeploymentRow).where(DeploymentRow.mirrored_version.is_not(None))
    with job.db.transaction() as session:
        if not session.scalar(logged.limit(1)):
            return
    with registry_session(job.db) as (registry, session):
        ends = (logged.order_by(order).limit(1) for order in (ModelRow.id, ModelRow.id.desc()))
        whole = all(registry.has_run(session.scalars(end).one().mlflow_run_id) for end in ends)
        deployments = session.scalars(registered.order_by(DeploymentRow.id)).all()
        if not (whole and all(registry.has_deployment(d.team, d.name) for d in deployments[:1])):
            enqueue(session, MIRROR_DEPLOYMENT, *({"deployment_id": d.id} for d in deployments))
        if not whole:
            runs = session.scalars(select(ModelRow.run_id).distinct().order_by(ModelRow.run_id))
            each = ({"run_id": run_id} for run_id in runs)
            enqueue(session, MIRROR_RUN, *each, demoted_by=BEHIND_SINGLE_RUNS)


def _registry_names(session: Session, team_id: int) -> list[str]:
    """A team's name, then those that it has had since it first deployed, which programs may use."""
    first = select(func.min(DeploymentRow.created_at)).filter_by(team_id=team_id).scalar_subquery()
    since = former_names(Team).where(AuditEvent.subject_id == team_id, AuditEvent.at > first)
    names = [session.get_one(Team, team_id).name, *(name for _, name in session.execute(since))]
    return list(dict.fromkeys(names))

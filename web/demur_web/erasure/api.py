"""Erasures, retention and legal holds. Only an administrator changes any of them."""

from demur.erasure import erasing, erasures, holds, retention
from demur.erasure.erasures import Erasure, ErasurePreview, ErasureSummary
from demur.erasure.holds import Hold
from demur.erasure.requests import ErasureListing, ErasureSpec, HoldSpec, RetentionChange, Target
from demur.erasure.retention import Retention
from demur.store.views import Page
from demur_web.guard import caller
from demur_web.openapi import Api
from demur_web.serving.api import reference

blueprint = Api("erasures")


@blueprint.post("/erasures/preview")
def preview_erasure(target: Target) -> ErasurePreview:
    """What an erasure would touch. Nothing is changed."""
    return erasures.preview_erasure(caller(), target)


@blueprint.post("/erasures", status=201)
def erase(spec: ErasureSpec) -> Erasure:
    """Erase cases, rows or a dataset for good. A repeat finds nothing left, and gets status 404."""
    return erasing.erase(caller(), spec)


@blueprint.get("/erasures")
def list_erasures(listing: ErasureListing) -> Page[ErasureSummary]:
    """Erasures, newest first."""
    return erasures.list_erasures(caller(), listing)


@blueprint.get("/erasures/<int:erasure_id>")
def get_erasure(erasure_id: int) -> Erasure:
    """What an erasure touched, and the models that had learned from it."""
    return erasures.get_erasure(caller(), erasure_id)


@blueprint.get("/deployments/<deployment>/retention")
def get_retention(deployment: str) -> Retention:
    """How long inputs are kept, the columns that never are, and any legal hold."""
    return retention.get_retention(caller(), reference(deployment))


@blueprint.patch("/deployments/<deployment>/retention")
def set_retention(deployment: str, spec: RetentionChange) -> Retention:
    """Change these settings. Fields that are left out keep their values."""
    return retention.set_retention(caller(), reference(deployment), spec)


@blueprint.put("/deployments/<deployment>/hold")
def hold_deployment(deployment: str, spec: HoldSpec) -> Hold:
    """Stop the erasure and expiry of its cases, its snapshots and its models' datasets."""
    return holds.hold_deployment(caller(), reference(deployment), spec)


@blueprint.delete("/deployments/<deployment>/hold")
def release_deployment(deployment: str) -> Hold:
    """Lift a deployment's legal hold."""
    return holds.release_deployment(caller(), reference(deployment))


@blueprint.put("/datasets/<int:dataset_id>/hold")
def hold_dataset(dataset_id: int, spec: HoldSpec) -> Hold:
    """Stop the erasure of any of a dataset's rows."""
    return holds.hold_dataset(caller(), dataset_id, spec)


@blueprint.delete("/datasets/<int:dataset_id>/hold")
def release_dataset(dataset_id: int) -> Hold:
    """Lift a dataset's legal hold."""
    return holds.release_dataset(caller(), dataset_id)

from apiflask.fields import UploadFile
from pydantic import BaseModel

from demur.datasets import datasets, uploads
from demur.datasets.datasets import DatasetSummary, DatasetView, NewDataset
from demur.datasets.requests import Confirmation, DatasetListing, FileOptions
from demur.datasets.uploads import UploadView
from demur.files.spec import ReadingSpec
from demur_web.guard import caller
from demur_web.lists import add_list
from demur_web.marks import takes_file
from demur_web.openapi import Api

blueprint = Api("datasets")

add_list(blueprint, "datasets", DatasetListing, DatasetSummary, datasets.list_datasets)


class NewUpload(BaseModel):
    file: UploadFile

    def read(self, options: FileOptions) -> NewDataset:
        content, file_name = self.file.read(), self.file.filename or ""
        return datasets.read_upload(
            caller().db.settings, content, file_name, options.reading, options.name
        )


@blueprint.post("/uploads", status=201)
@takes_file
def create_upload(sent: NewUpload) -> UploadView:
    """Upload a file and preview it. It is kept for a day, for `POST /datasets` to store."""
    upload = uploads.stage(caller(), sent.file.stream, sent.file.filename or "")
    return uploads.preview(caller(), upload.id)


@blueprint.post("/uploads/<upload_id>/preview")
def preview_upload(upload_id: str, reading: ReadingSpec) -> UploadView:
    """Preview an upload with these reading options. Send the same ones when you store it."""
    return uploads.preview(caller(), upload_id, reading)


@blueprint.delete("/uploads/<upload_id>")
def discard_upload(upload_id: str) -> str:
    """Drop a file that has not been stored."""
    uploads.discard(caller(), upload_id)
    return ""


@blueprint.post("/datasets", status=201)
def create_dataset(confirmation: Confirmation) -> DatasetView:
    """Store an upload as the next version of its name, unless a version holds the same table."""
    return uploads.confirm(caller(), confirmation)


@blueprint.get("/datasets/<int:dataset_id>")
def get_dataset(dataset_id: int) -> DatasetView:
    """A dataset, with its columns and classes."""
    return datasets.get_dataset(caller(), dataset_id)


@blueprint.post("/datasets/<int:dataset_id>/clone", status=201)
def clone_dataset(dataset_id: int) -> UploadView:
    """Make an upload of a dataset's file, to read it another way."""
    return uploads.preview(caller(), uploads.clone_dataset(caller(), dataset_id).id)

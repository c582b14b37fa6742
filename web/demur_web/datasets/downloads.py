from flask import Response

from demur.datasets import datasets
from demur_web.downloads import served_at
from demur_web.guard import caller
from demur_web.responses import download


@served_at("/datasets/<int:dataset_id>/file")
def dataset_file(dataset_id: int) -> Response:
    """The file as it was uploaded. A dataset that came from no file gives its table."""
    return download(*datasets.get_file(caller(), dataset_id))


@served_at("/datasets/<int:dataset_id>/table.parquet")
def dataset_table(dataset_id: int) -> Response:
    """The table as it was read, in Parquet."""
    return download(*datasets.get_file(caller(), dataset_id, as_read=True))

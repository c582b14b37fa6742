from demur.catalogue.requests import Listing
from demur.experiment.sweep.spec import SweepSpec
from demur.runs.requests import FileSubmission, Submission
from demur.specs.base import RowId


class NewSweep(SweepSpec, Submission):
    pass


class FileSweep(SweepSpec, FileSubmission):
    pass


class SweepListing(Listing):
    dataset_id: RowId | None = None

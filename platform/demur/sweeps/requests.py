from demur.catalogue.requests import Listing
from demur.experiment.sweep.spec import SweepSpec
from demur.runs.requests import Submission
from demur.specs.base import RowId


class NewSweep(SweepSpec, Submission):
    pass


class SweepListing(Listing):
    dataset_id: RowId | None = None

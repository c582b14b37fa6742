from demur.experiment.study.spec import StudySpec
from demur.studies import studies
from tests.support.data import blobs, upload
from tests.support.world import PRIVATE


def furnish(member):
    small = upload(member, blobs(30, 2, (PRIVATE, "=1+1")), PRIVATE)
    studies.submit_file_study(member, small, StudySpec(trials=1000))

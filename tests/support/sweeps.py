"""Quick sweeps, run by the real queue."""

from demur.experiment.sweep.spec import SweepSpec
from demur.method.utilities import DEFAULT_UTILITIES
from demur.profiles.profiles import typed_profile
from demur.sweeps.submission import submit_file_sweep
from demur.sweeps.sweeps import get_sweep
from tests.support.data import blobs, upload, work


def submit(caller, frame=None, profiles=(DEFAULT_UTILITIES,), name="trees", seeds=1, **spec):
    new = upload(caller, blobs(200) if frame is None else frame, name)
    sweep = SweepSpec(spec={"classifier": "logistic", "gate": "threshold"} | spec, seeds=seeds)
    return submit_file_sweep(caller, new, list(map(typed_profile, profiles)), sweep)


def finished_sweep(caller, *args, **options):
    sweep_id = submit(caller, *args, **options)
    work(caller.db)
    sweep = get_sweep(caller, sweep_id)
    assert sweep.status == "succeeded", sweep.error
    return sweep

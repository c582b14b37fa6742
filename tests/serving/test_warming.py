import subprocess
import sys
from pathlib import Path

from demur.serving.warming import warm_up

WARM_THEN_ANSWER = """
import gc, pathlib, sys, pandas
from numba.core.dispatcher import Dispatcher
from demur.method.model_file import load_model
from demur.serving.warming import load_kernels

def loaded():
    return sum(len(each.signatures) for each in gc.get_objects() if type(each) in kinds)

kinds = Dispatcher.__subclasses__()
load_kernels()
before = loaded()
for file in map(pathlib.Path, sys.argv[1:]):
    cases = pandas.read_csv(file.with_name("cases.csv")).to_dict("records")
    load_model(file.read_bytes(), as_written=False).decide_cases(cases)
print(before, loaded())
"""


def test_no_kind_of_model_needs_another_kernel_after_warming_up():
    files = (Path(__file__).parents[1] / "saved").glob("*/*.demur")
    before, after = subprocess.check_output(
        [sys.executable, "-c", WARM_THEN_ANSWER, *files]
    ).split()
    assert int(after) == int(before) > 10


def test_it_is_done_once_there_is_a_deployment(admin, deployment):
    assert warm_up(admin.db)

"""One worker process, which `demur worker` and `demur up` start."""

import os
import sys
from contextlib import suppress

# Threads that spin while they wait would starve the other workers on this host.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

from demur.processes import quick_imports, stop_with_supervisor, unwind_on_signals, wait_if_spare

with quick_imports():
    from demur.errors import DemurError
    from demur.logs import configure_logging
    from demur.operations.installation import opened, preload
    from demur.settings import load_settings
    from demur.store.queue import WORKER_PREFIX, worker_name
    from demur.store.subjects import import_from_subjects
    from demur_workers.compiling import compile_aside
    from demur_workers.worker import work

    import_from_subjects("jobs", with_siblings=True)
    preload()

compile_aside()
wait_if_spare()
os.environ["PGAPPNAME"] = WORKER_PREFIX + worker_name(os.getpid())
unwind_on_signals()
stop_with_supervisor()
try:
    settings = load_settings()
    configure_logging(settings)
    with suppress(KeyboardInterrupt), opened(settings) as db:
        work(db)
except DemurError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)

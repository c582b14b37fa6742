"""The web server process, which `demur serve` and `demur up` start with the address to bind."""

import gc
import os
import shutil
import sys
from tempfile import mkdtemp
from threading import Thread

# Where the server's processes pool their metrics. It must be set before the library loads.
METRICS = os.environ["PROMETHEUS_MULTIPROC_DIR"] = mkdtemp(prefix="demur-metrics-")

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.http.message import Request

from demur.errors import DemurError
from demur.logs import configure_logging
from demur.operations.installation import database_url
from demur.processes import stop_with_supervisor
from demur.serving.warming import warm_up, warm_up_once_deployed
from demur.settings import load_settings
from demur.store.database import Database
from demur_web.app import create_app
from demur_web.bodies import is_small


class Server(BaseApplication):  # type: ignore[misc]  # Gunicorn has no type annotations.
    def load_config(self) -> None:
        options = {
            "bind": sys.argv[1],
            "workers": min(os.cpu_count() or 1, 4),
            "threads": 4,
            "preload_app": True,
            "graceful_timeout": 3,
            "timeout": 120,
            "limit_request_line": 8190,  # An address may hold a long interview, and a draft form.
            "keepalive": 620,  # Longer than a proxy's, so that the proxy closes first.
            "pre_request": self._announce_close,
            "post_fork": self._keep_ready,
            "loglevel": "warning",
            "control_socket_disable": True,
            "when_ready": lambda _: stop_with_supervisor(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def _announce_close(self, _worker: object, request: Request) -> None:
        """A large body may be refused half read, so its connection is not offered for reuse."""
        headers = dict(request.headers)
        length = None if "TRANSFER-ENCODING" in headers else int(headers.get("CONTENT-LENGTH", 0))
        if not is_small(length, self.settings):
            request.force_close()

    def _keep_ready(self, _arbiter: object, _worker: object) -> None:
        if not self.is_warm:
            Thread(target=warm_up_once_deployed, args=[self.db], daemon=True).start()

    def load(self) -> Flask:
        settings = self.settings = load_settings()
        configure_logging(settings)
        db = self.db = Database(database_url(settings), settings)
        app, self.is_warm = create_app(db), warm_up(db)
        gc.freeze()  # A full collection of all that was imported would stall a request.
        db.close()  # Each forked process must open connections of its own.
        return app


first_process = os.getpid()
try:
    Server().run()
except DemurError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
finally:
    if os.getpid() == first_process:  # The forked ones leave by this way too.
        shutil.rmtree(METRICS)

"""All that touches MLflow. Its modules take seconds to import, so only those that need one do."""

import os
from typing import Any

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
# Otherwise MLflow copies the working folder's project files into each model.
os.environ.setdefault("MLFLOW_LOG_UV_FILES", "false")
os.environ.setdefault("MLFLOW_UV_AUTO_DETECT", "false")
# The queue retries, so one attempt should fail soon.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")


def _load_pyfunc(data_path: str) -> Any:
    """Every model ever logged is loaded by this module's name and this function's."""
    from demur.registry.served import Served

    return Served.of(data_path)

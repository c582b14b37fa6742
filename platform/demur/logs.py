"""Logging for servers and workers: to standard error, as JSON lines unless that is a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor

from demur.settings import Settings


def configure_logging(settings: Settings) -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render: list[Processor] = (
        [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    # Demur's own lines go round the logging module, which would slow every request.
    structlog.configure(
        processors=[*shared, *render],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*shared, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render],
        )
    )
    libraries = logging.ERROR if settings.log_level == "error" else logging.WARNING
    logging.basicConfig(handlers=[handler], level=libraries, force=True)
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # Demur reports an outage itself.
    logging.captureWarnings(True)

"""Sending a file's content to a server, which is never told a path."""

import json
from typing import Any

import httpx

from demur.cli.routing import plain
from demur.datasets.datasets import NewDataset
from demur.remote import Remote

# The server reads a whole file before it answers, which for the largest takes many minutes.
_PATIENTLY = httpx.Timeout(3600, connect=10)


def form(file_name: str, content: bytes | None, **fields: object) -> dict[str, Any]:
    """The options of a request that sends a file, with each of the `fields` as JSON beside it."""
    data = {name: json.dumps(plain(value)) for name, value in fields.items()}
    return {"files": {"file": (file_name, content)}, "data": data, "timeout": _PATIENTLY}


def send_table(server: Remote, path: str, new: NewDataset, **options: object) -> dict[str, Any]:
    """Send the file that a table was read from, for the server to read in the same way."""
    options |= {"name": new.name, "reading": new.reading}
    return server.request("POST", path, **form(new.preview.name, new.file, options=options))

from tempfile import TemporaryFile
from zipfile import ZipFile

from flask import Response, render_template, send_file, stream_with_context
from pydantic_core import to_json

from demur.audit import evidence, keys, log
from demur.audit.archives import ArchiveWriter, folder_of
from demur.audit.log import LoggedEvent
from demur.audit.requests import EventListing
from demur.experiment.spec import ExperimentSpec
from demur_web.guard import caller
from demur_web.responses import csv_download


def events_csv(listing: EventListing) -> Response:
    events = (event.model_dump(mode="json") for event in log.all_events(caller(), listing))
    documents = ("detail", "seals")
    rows = (
        [to_json(value).decode() if name in documents else value for name, value in event.items()]
        for event in events
    )
    return csv_download("audit-events", list(LoggedEvent.model_fields), rows)


def events_jsonl(listing: EventListing) -> Response:
    lines = (log.hashed_line(event) for event in log.all_events(caller(), listing))
    response = Response(stream_with_context(lines), mimetype="application/octet-stream")
    response.headers.set("Content-Disposition", "attachment", filename="audit-events.jsonl")
    return response


def evidence_zip(run_id: int) -> Response:
    """Zip a run's evidence on disk first, so that any refusal comes before the download."""
    found = evidence.get_evidence(caller(), run_id)
    key = keys.signing_key(caller().db.settings)
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    with ZipFile(file, "w") as archive:
        writer = ArchiveWriter(archive, run_id, found.exported_at)
        files = [
            (exhibit.path, exhibit.description, writer.add(exhibit.path, exhibit.content))
            for exhibit in evidence.exhibits(caller(), found)
        ]
        report = render_template(
            "audit/evidence.html", **dict(found), files=files, options=ExperimentSpec
        )
        writer.add("report.html", [report.encode()])
        writer.sign(key)
    file.seek(0)
    return send_file(file, "application/octet-stream", True, f"{folder_of(run_id)}.zip")

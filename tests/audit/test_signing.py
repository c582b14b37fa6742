import io
import json
import os
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from email import policy
from email.message import EmailMessage
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import text

from demur.accounts.people import create_team
from demur.accounts.requests import TeamSpec
from demur.audit import keys, signing
from demur.audit.archives import check_archive
from demur.audit.signing import send_head, write_head
from demur.errors import ConflictError, InputError, UnavailableError
from demur.settings import Settings
from demur.work.attempts import Job
from tests.support.host import Host, eventually, postpone_mlflow
from tests.support.receivers import add, http_server
from tests.support.site import api_client, page_client

FOLDER = "run-1-evidence"
REFERENCE = Path(__file__).parents[2] / "docs" / "reference" / "audit.md"


@pytest.fixture
def evidence(api, tmp_path):
    (path := tmp_path / "evidence.zip").write_bytes(api.get("/api/v1/runs/1/evidence.zip").data)
    return path


@pytest.fixture
def key_file(api, tmp_path):
    (path := tmp_path / "demur-keys.pem").write_bytes(api.get("/api/v1/audit/keys.pem").data)
    return path


def test_the_key_is_made_once_and_only_its_owner_reads_it(tmp_path):
    settings = Settings(home=tmp_path / "home", signing_keys=tmp_path / "keys")
    with ThreadPoolExecutor(8) as pool:
        made = {key.private_bytes_raw() for key in pool.map(keys.signing_key, [settings] * 8)}
    private = tmp_path / "keys" / "private.pem"
    assert (len(made), len(keys.public_keys(settings))) == (1, 1)
    assert (private.stat().st_mode & 0o777, settings.home.exists()) == (0o600, False)

    private.write_text("damaged")
    with pytest.raises(UnavailableError, match="Restore it"):
        keys.signing_key(settings)
    private.unlink()
    assert len(signing.get_keys(settings).earlier_key_ids) == 1


def test_evidence_is_checked_with_the_public_key_alone(evidence, key_file, tmp_path):
    alone = Host(tmp_path / "no home")
    result = alone.json("audit", "verify-evidence", evidence, "--key", key_file)
    assert (result["intact"], result["run_id"], alone.home.exists()) == (True, 1, False)


def test_every_change_to_an_archive_is_found(evidence, key_file, demur, tmp_path):
    with ZipFile(evidence) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    report, sums = f"{FOLDER}/report.html", f"{FOLDER}/SHA256SUMS"
    trusted, path = keys.read_public_keys(key_file), tmp_path / "changed.zip"

    def found(changes, *more, before=b"", method=ZIP_DEFLATED):
        with ZipFile(packed := io.BytesIO(), "w", method) as copy, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns of a name that it is given twice.
            for name, content in [*more, *(files | changes).items()]:
                if content is not None:
                    copy.writestr(name, content)
        path.write_bytes(before + packed.getvalue())
        return " ".join(check_archive(path, trusted).findings)

    assert found({f"{FOLDER}/": b"", f"{FOLDER}/data/": b""}) == ""
    for name, content in files.items():
        assert found({name: None}), name
        assert found({name: content[:-1] + bytes([content[-1] ^ 1])}), name
    assert found({"../note": b""}) == "'../note' was added."
    assert found({}, (report, b"first")) == f"'{report}' is in the archive 2 times."
    assert found({report: bytes(10**7)}) == f"'{report}' was changed."
    assert "None of the given keys" in found({sums: bytes(10**7)})
    assert "None of the given keys" in found({}, method=ZIP_BZIP2)
    assert "before the archive" in found({}, before=b"#!/bin/sh\n")
    moved = [(name.replace("run-1", "run-2"), content) for name, content in files.items()]
    assert "it is about run 1" in found(dict.fromkeys(files), *moved)

    forger = Ed25519PrivateKey.generate()
    own_key = keys.as_pem({"own": forger.public_key()}).encode()
    listed = files[sums] + f"{sha256(own_key).hexdigest()}  public.pem\n".encode()
    found({f"{FOLDER}/public.pem": own_key, sums: listed, f"{sums}.sig": forger.sign(listed)})
    told = demur("audit", "verify-evidence", path, "--key", key_file, status=1)
    assert "None of the given keys" in told

    with pytest.raises(InputError, match="lists too much"):
        found({f"{number:>9999}": b"" for number in range(300)})
    path.write_bytes(evidence.read_bytes()[:-100])
    assert "not a zip" in demur("audit", "verify-evidence", path, "--key", key_file, status=2)
    with pytest.raises(InputError, match="no Ed25519 public key"):
        keys.read_public_keys(evidence)


def test_old_evidence_and_heads_are_checked_after_a_rotation(evidence, key_file, demur, api):
    head, first = demur("audit", "sign-head").strip(), demur("audit", "key", "--json")["key_id"]
    rotated = demur("audit", "rotate-key", "--json")
    assert (rotated["earlier_key_ids"], api.get("/api/v1/audit/keys").json) == ([first], rotated)
    assert api.get("/api/v1/audit/events?action=key rotated").json["total"] == 1

    (newer := evidence.with_name("new.zip")).write_bytes(
        api.get("/api/v1/runs/1/evidence.zip").data
    )
    demur("audit", "verify-evidence", newer, "--key", key_file, status=1)
    key_file.write_text(demur("audit", "key"))
    for path, signer in ((evidence, first), (newer, rotated["key_id"])):
        assert (
            demur("audit", "verify-evidence", path, "--key", key_file, "--json")["key_id"] == signer
        )
    assert demur("audit", "verify", "--head", head, "--json")["kept_head_event"]
    assert re.fullmatch(r"[0-9a-f]{64}\n", demur("audit", "head"))


def test_a_changed_head_is_refused_everywhere(db, demur, api, monkeypatch):
    monkeypatch.setenv("DEMUR_HOME", str(db.settings.home))
    signed = api.get("/api/v1/audit/signed-head").json
    word = signed["signed_head"]
    assert api.post("/api/v1/audit/checks", json={"head": word}).json["kept_head"] == signed["head"]
    for changed, words in [
        (word.replace(signed["head"], "0" * 64), "does not match its signature"),
        (word.replace(signed["key_id"], "0" * 16), "is not known"),
        (word[:-1], "cut short"),
    ]:
        assert words in demur("audit", "verify", "--head", changed, status=2)
        assert words in api.post("/api/v1/audit/checks", json={"head": changed}).json["message"]


def test_an_earlier_head_exposes_a_rewrite_that_later_heads_cover(db, admin, demur, tmp_path):
    create_team(admin, TeamSpec(name="Regretted"))
    (kept := tmp_path / "heads").write_text(demur("audit", "sign-head"))
    assert "The record is intact" in demur("audit", "verify-heads", kept)

    with db.transaction() as session:
        session.execute(text("SET LOCAL session_replication_role = replica"))
        session.execute(text("DELETE FROM teams WHERE name = 'Regretted'"))
        session.execute(text("DELETE FROM audit_events WHERE detail->>'name' = 'Regretted'"))
    create_team(admin, TeamSpec(name="Instead"))
    kept.write_text(kept.read_text() + (later := demur("audit", "sign-head")))

    demur("audit", "verify", "--head", later)
    [finding] = demur("audit", "verify-heads", kept, "--json", status=1)["findings"]
    assert "cut or rewritten" in finding
    assert demur("audit", "verify-heads", kept, "--offline", "--json")["heads"] == 2


def test_a_head_is_found_in_a_saved_mail(admin, demur, tmp_path):
    mail = EmailMessage()
    mail.set_content(f"The head is {signing.sign_head(admin).signed_head}.", cte="quoted-printable")
    (saved := tmp_path / "head.eml").write_bytes(mail.as_bytes(policy=policy.SMTP))

    assert "(1 checked)" in demur("audit", "verify-heads", saved)


def test_the_references_openssl_commands_check_both_signatures(evidence, key_file, admin, tmp_path):
    [script] = re.findall(r"```sh\n([^`]*openssl pkeyutl[^`]*)```", REFERENCE.read_text())
    environment = os.environ | {"HEAD": signing.sign_head(admin).signed_head}
    subprocess.run([sys.executable, "-m", "zipfile", "-e", evidence, tmp_path], check=True)
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count("Verified Successfully")) == (0, 2), done.stderr


@pytest.mark.slow
def test_a_worker_sends_heads_on_the_schedule(db, admin, demur, tmp_path):
    postpone_mlflow(db)
    with db.transaction() as session:
        session.execute(text("DELETE FROM procrastinate_jobs WHERE queue_name = 'mirror'"))
    file = tmp_path / "heads"
    settings = {"heads_file": file, "heads_destination": "Vault", "heads_schedule": "* * * * * */2"}
    host = Host(db.settings.home, database_url=db.url, **settings)
    with http_server() as hook, closing(host):
        add(admin, hook.address, hook.secret, name="Vault")
        host.spawn("worker")
        eventually(
            lambda: hook.messages and file.exists() and len(set(file.read_text().split())) > 1, 60
        )
    assert hook.requests[0].verified()["type"] == "audit.head"
    assert demur("audit", "verify", "--head", json.dumps(hook.messages[0]), "--json")["intact"]
    assert demur("audit", "verify-heads", file, "--json")["heads"] > 1


@pytest.mark.parametrize("service", [write_head, send_head])
def test_a_worker_without_the_setting_leaves_the_head_to_another(db, service):
    with pytest.raises(ConflictError, match="lacks DEMUR_HEADS_"):
        service(Job(db, 0, lambda: False, lambda _: True), 0)


def test_a_head_that_cannot_go_out_says_why(demur, host, tmp_path):
    assert "Set DEMUR_HEADS_FILE" in demur("audit", "sign-head", "--send", status=2)
    host.env["DEMUR_HEADS_FILE"] = str(tmp_path / "missing" / "heads")
    assert "Cannot add to" in demur("audit", "sign-head", "--send", status=2)
    host.env |= {"DEMUR_HEADS_FILE": "", "DEMUR_HEADS_DESTINATION": "Vault"}
    assert "no destination 'Vault'" in demur("audit", "sign-head", "--send", status=2)


def test_a_member_gets_the_public_key_but_no_head(app, outsider, auditor):
    theirs = page_client(app, outsider).get("/audit/signatures").text
    assert ("BEGIN PUBLIC KEY" in theirs, "demur-head-1." in theirs) == (True, False)
    assert "demur-head-1." in page_client(app, auditor).get("/audit/signatures").text
    assert api_client(app, outsider).get("/api/v1/audit/signed-head").status_code == 403

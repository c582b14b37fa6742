from tests.audit.tampering import tamper


def test_audit_verify_and_the_head_hash(db, demur):
    head = demur("audit", "head").strip()
    intact = demur("audit", "verify", "--head", head)
    assert ("is intact" in intact, head in intact) == (True, True)
    assert demur("audit", "head", "--json")["head"] == head
    demur("audit", "verify", "--head", "f" * 64, status=1)
    demur("audit", "verify", "--head", "f", status=2)

    tamper(db, "UPDATE audit_events SET actor = 'x' WHERE id = 2")
    assert "Event 2 was changed" in demur("audit", "verify", status=1)
    result = demur("audit", "verify", "--json", status=1)
    assert (result["intact"], result["findings"][0]["subject_id"]) == (False, 2)


def test_verify(db, demur, worker_here):
    assert demur("verify", 1, "--json")["matches"] is True
    demur("verify", 99, status=2)

    tamper(db, "UPDATE runs SET net_gain = 0.9")
    assert "Run 1 does NOT match" in demur("verify", 1, status=1)

from demur.settings import misspelt_settings


def test_a_variable_that_only_looks_like_a_setting_is_pointed_out(monkeypatch):
    others = ("DEMUR_URL", "DEMUR_TOKEN", "DEMUR_TEAM", "DEMUR_PORT", "MY_DEMUR_THREAD")
    for name in (*others, "DEMUR_THREADS", "DEMUR_PASSWORD"):
        monkeypatch.setenv(name, "1")

    assert misspelt_settings() == [
        "DEMUR_PASSWORD is not a setting, and has no effect. Did you mean DEMUR_PASSWORDS?"
    ]

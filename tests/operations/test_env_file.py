"""A .env file as people type it. A line that cannot be used is never skipped in silence."""

import os
import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from botsite.settings import environment, services


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.chdir(tmp_path)

    def load(content):
        (tmp_path / ".env").write_bytes(content.encode() if isinstance(content, str) else content)
        environment.load_env_file()
        return os.environ

    return load


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffBOTSITE_MODEL=a$b\r\n",
        "# Old Mac\rBOTSITE_MODEL=a$b\r",
        "botsite_model=a$b",
        "\n\texport BOTSITE_MODEL = 'a$b'  # why\n\n",
        "BOTSITE_MODEL=first\nBOTSITE_MODEL=a$b\n",
    ],
)
def test_every_spelling_gives_the_same_setting(load, content):
    assert load(content)["BOTSITE_MODEL"] == "a$b"


@pytest.mark.parametrize(
    "line",
    ['DATABASE_URL="postgres://hunter2', "DATABASE_URL: hunter2", "hunter2", "KEY:hunter2=1"],
)
def test_a_broken_line_is_refused_by_its_number_and_not_shown(load, line):
    with pytest.raises(ImproperlyConfigured, match=r"^Line 3 of \.env is not like NAME=value\.$"):
        load(f"A=1\n\n{line}\nB=2\n")


def test_a_file_in_another_encoding_or_named_and_missing_is_refused(load):
    with pytest.raises(ImproperlyConfigured, match="UTF-8"):
        load("A=1".encode("utf-16"))
    os.environ["BOTSITE_ENV_FILE"] = "mistyped.env"
    with pytest.raises(ImproperlyConfigured, match=r"mistyped\.env"):
        load("A=1")


@pytest.mark.parametrize("url", ["sqlite://", "postgres://db", "postgres://me:12#34@db/botsite"])
def test_a_database_url_that_would_be_misread_is_refused(load, tmp_path, url):
    load(f"DATABASE_URL={url}")
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL"):
        services.database(tmp_path)


def test_accents_are_read_under_an_ascii_locale(elsewhere, folder):
    (folder / ".env").write_text("BOTSITE_SECRET_KEY=zoë", encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    show = "import os; print(os.environb[b'BOTSITE_SECRET_KEY'].hex())"
    done = elsewhere("shell", "--no-imports", "--command", show, **locale)
    assert bytes.fromhex(done.stdout).decode() == "zoë"


def web_settings():
    return runpy.run_path(environment.__file__.replace("environment.py", "web.py"))


def test_the_public_url_is_spelled_as_a_browser_spells_it(load):
    load("BOTSITE_PUBLIC_URL=HTTPS://Bots.Example.com:443/")
    assert web_settings()["CSRF_TRUSTED_ORIGINS"] == ["https://bots.example.com"]


def test_a_public_url_with_a_path_is_refused(load):
    load("BOTSITE_PUBLIC_URL=https://example.com/bots")
    with pytest.raises(ImproperlyConfigured, match="BOTSITE_PUBLIC_URL"):
        web_settings()


def test_sign_on_groups_are_read_as_the_provider_spells_them(elsewhere, folder):
    (folder / ".env").write_text("BOTSITE_OIDC_GROUPS=ops, Équipe\xa0A,", encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    show = "from django.conf import settings; print(ascii(settings.OIDC_GROUPS))"
    done = elsewhere("shell", "--no-imports", "--command", show, **locale)
    assert done.stdout.strip() == ascii(["ops", "Équipe A"])

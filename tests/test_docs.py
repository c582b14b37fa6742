import re
from pathlib import Path

import click
import pytest

from demur.cli.main import main
from demur.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def commands(group=main, prefix="demur"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def test_every_command_is_documented_and_all_that_end_print_json():
    page = (ROOT / "docs" / "commands.md").read_text()
    found = dict(commands())

    assert [name for name in found if not re.search(f"`{name}[ `]", page)] == []
    plain = {name for name, c in found.items() if not any("--json" in p.opts for p in c.params)}
    assert plain == {"demur up", "demur serve", "demur worker"}


def test_every_setting_is_documented_with_each_limits_default():
    page = (ROOT / "docs" / "settings.md").read_text()
    for name, field in Settings.model_fields.items():
        default = f" {field.default:,} |" if isinstance(field.default, int) else ""
        assert f"| `DEMUR_{name.upper()}` |{default}" in page


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_and_flags_lead_somewhere(page):
    text, known = page.read_text(), dict(commands())
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []

    for name, command in known.items():
        flags = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)} | {"--help"}
        for rest in re.findall(rf"\b{name} ([^`\n|#]*)", text):
            assert set(re.findall(r"(?<!\S)--[\w-]+", rest)) <= flags, f"{name} {rest}"

import re
from pathlib import Path

import click
import pytest

from demur.cli.main import main
from demur.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
LINKING = [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES]


def commands(group=main, prefix="demur"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The file and the anchor, if any, of each link within the repository."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path if path else page), anchor


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_is_documented_and_all_that_end_print_json():
    page = (ROOT / "docs" / "reference" / "commands.md").read_text()
    found = dict(commands())

    assert [name for name in found if not re.search(f"`{name}[ `]", page)] == []
    plain = {name for name, c in found.items() if not any("--json" in p.opts for p in c.params)}
    assert plain == {"demur up", "demur serve", "demur worker"}


def test_every_setting_is_documented_with_each_limits_default():
    page = (ROOT / "docs" / "reference" / "settings.md").read_text()
    for name, field in Settings.model_fields.items():
        default = f" {field.default:,} |" if type(field.default) is int else ""
        assert f"| `DEMUR_{name.upper()}` |{default}" in page


def test_the_readme_lists_every_page_in_the_row_of_its_kind():
    readme = (ROOT / "README.md").read_text().lower()
    for page in PAGES:
        kind = page.relative_to(ROOT / "docs").parts[0].removesuffix(".md")
        assert kind in {"tutorial", "how-to", "reference", "explanation"}
        row = re.search(rf"^\| {kind}.*", readme, flags=re.MULTILINE)[0]
        assert f"({path_of(page)})" in row


@pytest.mark.parametrize("page", LINKING, ids=path_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=path_of)
def test_flags_belong_to_their_commands(page):
    text = page.read_text()
    for name, command in commands():
        flags = {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)} | {"--help"}
        for rest in re.findall(rf"\b{name} ([^`\n|#]*)", text):
            assert set(re.findall(r"(?<!\S)--[\w-]+", rest)) <= flags, f"{name} {rest}"

"""Keeping users' text from acting as a header, a mention or markup."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\*_~`\[\]|$]|^[ \t]*[#>+=-]", re.MULTILINE)
_ZERO_WIDTH_SPACE = "\u200b"


def printable(text: str) -> str:
    return _CONTROLS.sub("", "\n".join(text.splitlines()))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: max(length - 1, 0)]}…"


def without_mentions(text: str) -> str:
    """Break `@everyone`, `<!channel>` and `[a link](…)`, which no one escape stops in all chats."""
    text = text.replace("@", f"@{_ZERO_WIDTH_SPACE}").replace("](", f"]{_ZERO_WIDTH_SPACE}(")
    return text.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")


def without_markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)

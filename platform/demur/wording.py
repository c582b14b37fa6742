"""Phrases that messages share."""

import re
from collections.abc import Callable, Iterable


def quoted(text: str) -> str:
    """A user's text, cut short, with anything invisible spelled out."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(texts: Iterable[str], most: int = 12) -> str:
    items = list(texts)
    shown = ", ".join(quoted(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def option(name: str) -> str:
    """A reading option, in words that fit both its flag and its form field."""
    return f'the "{name}" option'


def percent(share: float) -> str:
    """A share that someone typed, with all its digits."""
    return f"{100 * share:.10g}%"


def amount(money: float, currency: str = "") -> str:
    """Money with two decimals, or none if it is large, or more if it would vanish."""
    size = abs(money)
    text = (
        f"{money:z,.0f}"
        if size >= 1000
        else f"{money:.3g}"
        if 1e-4 <= size < 0.1
        else f"{money:z,.2f}"
    )
    return f"{text.replace('-', '−')} {currency}".strip()


def significant(probability: float) -> str:
    """Three digits, or as many as keep a probability apart from 1."""
    digits = next((n for n in range(3, 17) if float(f"{probability:.{n}g}") < 1), 3)
    return f"{probability:.{digits}g}"


def with_bounds(
    value: float,
    low: float | None,
    high: float | None,
    shown: Callable[[float], str] = "{:.1%}".format,
    unit: str = "",
) -> str:
    """A figure with any interval in brackets."""
    bounds = "" if low is None or high is None else f" ({shown(low)} to {shown(high)})"
    return f"{shown(value)} {unit}".strip() + bounds


def without_passwords(text: str) -> str:
    """The text without the user and password of any address in it."""
    return re.sub(r"://\S*@", "://", text)

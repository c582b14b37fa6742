"""A run's model as a file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from demur.method.archive import dump_document, dump_state, opened_document
from demur.method.features import Features
from demur.method.model import Model
from demur.values import plain


def dump_model(model: Model) -> bytes:
    return dump_document(model=model.to_state())


def load_model(data: bytes, *, as_written: bool = True) -> Model:
    """The model in a file that `dump_model` wrote, in this or an earlier version of Demur.

    It takes outputs `as_written` in its run's file, or else as Demur stores and logs them.
    """
    with opened_document(data) as document:
        return replace(Model.from_state(document["model"]), as_written=as_written)


def without_categories(data: bytes, gone: Mapping[str, Collection[str]]) -> bytes | None:
    """The file with these categories of each column renamed, or None if it names none of them."""
    changed = False

    def forget(state: object) -> None:
        nonlocal changed
        if isinstance(state, dict) and state.get("type") == Features.tag:
            for name, categories in zip(state["names"], state["categories"], strict=True):
                if (
                    categories
                    and (left := forgetting(categories, gone.get(name, ()))) != categories
                ):
                    categories[:], changed = left, True
        elif isinstance(state, dict | list):
            for part in state.values() if isinstance(state, dict) else state:
                forget(part)

    with opened_document(data) as document:
        forget(document)
    return dump_state(document) if changed else None


def forgetting(categories: Sequence[str], gone: Collection[str]) -> list[str]:
    """Each category keeps its position, which is all that a model's numbers know it by."""
    spellings = set(map(plain, gone))
    return [f"(erased {n})" if plain(c) in spellings else c for n, c in enumerate(categories)]

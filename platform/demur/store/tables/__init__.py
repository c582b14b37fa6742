"""The tables, by subject. Importing this package puts all of them into `Base.metadata`."""

from demur.store.tables import (
    accounts,
    audit,
    blobs,
    datasets,
    profiles,
    runs,
    searches,
)

__all__ = [
    "accounts",
    "audit",
    "blobs",
    "datasets",
    "profiles",
    "runs",
    "searches",
]

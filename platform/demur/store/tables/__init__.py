"""The tables, by subject. Importing this package puts all of them into `Base.metadata`."""

from demur.store.tables import (
    accounts,
    audit,
    blobs,
    datasets,
    deployments,
    forms,
    profiles,
    retraining,
    runs,
    searches,
    studies,
    verifications,
)

__all__ = [
    "accounts",
    "audit",
    "blobs",
    "datasets",
    "deployments",
    "forms",
    "profiles",
    "retraining",
    "runs",
    "searches",
    "studies",
    "verifications",
]

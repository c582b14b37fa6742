"""The tables, by subject. Importing this package puts all of them into `Base.metadata`."""

__all__ = [
    "accounts",
    "audit",
    "blobs",
    "case_filters",
    "datasets",
    "deployments",
    "forms",
    "jobs",
    "profiles",
    "retraining",
    "runs",
    "searches",
    "studies",
    "verifications",
]

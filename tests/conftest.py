pytest_plugins = [
    "tests.support.database",
    "tests.support.data",
    "tests.support.host",
    "tests.support.serving",
    "tests.support.site",
]

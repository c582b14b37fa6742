pytest_plugins = [
    "tests.support.database",
    "tests.support.data",
    "tests.support.host",
    "tests.support.serving",
    "tests.support.site",
    "tests.support.world",
]


def pytest_addoption(parser):
    parser.addoption("--api-examples", type=int, default=4, help="Requests for each API route.")

def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="in tests/proofs: many more sequences for the model, and every broken engine for the chaos run",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough", False):
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: runs only with --thorough")

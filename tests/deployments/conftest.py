from contextlib import ExitStack

import pytest

from tests.fleet import open_fleet


@pytest.fixture
def deploy(namespace, tmp_path):
    """Opens a fleet of the mixed workload on a URL. Name it after the servers, so that it closes first."""
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(
            open_fleet("tests.deployments.mix", url, namespace, tmp_path / "fleet")
        )

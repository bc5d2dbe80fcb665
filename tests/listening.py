"""A client for a web server that a fleet's process runs on a port of its own choice."""

import re

import httpx

from tests.waiting import until


def client_of(process, **options):
    """Waits until the process has said where it listens."""
    address = re.compile(r"http://127\.0\.0\.1:[1-9]\d*(?=\D)")
    until(lambda: address.search(process.log) or not process.running, 60)
    assert process.running, process.log
    return httpx.Client(base_url=address.search(process.log)[0], timeout=30, trust_env=False, **options)

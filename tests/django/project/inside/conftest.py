"""These tests run in a process of their own, where Django is set up. See tests/django/conftest.py."""

import uuid

import django
import pytest
from django.core.management import call_command
from django.db import connections

django.setup()
call_command("migrate", run_syncdb=True, verbosity=0)


@pytest.fixture(autouse=True)
def app():
    from store.models import Order

    from fairlane.contrib.django import app, runtime

    runtime.namespace = f"test_{uuid.uuid4().hex[:12]}"
    Order.objects.all().delete()
    yield app
    app.close()
    connections.close_all()

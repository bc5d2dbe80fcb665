"""Django's state is global, so the project in project/ runs only in processes of its own."""

import json
import os
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.fleet import fleet_fixture

PROJECT = Path(__file__).parent / "project"

collect_ignore = ["project"]
fleet = fleet_fixture("tests.worker.tasks")


class Project:
    """`settings` may be changed until a process is started."""

    def __init__(self, fleet, database, namespace):
        self.fleet = fleet
        other = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(fleet.folder / "other.db")}
        self.settings = {
            "DATABASES": {"default": database, "other": other},
            "FAIRLANE": {"NAMESPACE": namespace},
        }

    def python(self, *arguments, **environment):
        environment = {"PROJECT_SETTINGS": json.dumps(self.settings), "FAIRLANE_URL": "", **environment}
        return self.fleet.python(*arguments, **environment)

    def manage(self, *arguments, **environment):
        return self.python(PROJECT / "manage.py", *arguments, **environment)

    def with_settings(self, *arguments):
        path = os.pathsep.join([str(PROJECT), os.environ["PYTHONPATH"]])
        return self.python(*arguments, PYTHONPATH=path, DJANGO_SETTINGS_MODULE="project_settings")

    def run_inside(self, module):
        """Run the tests in one of the files in project/inside/."""
        inside = PROJECT / "inside"
        options = ["-q", "-p", "no:cacheprovider", "--confcutdir", inside]
        process = self.with_settings("-m", "pytest", *options, inside / module)
        assert process.wait(100) == 0, process.log


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture
def database_kind():
    return "sqlite"


@pytest.fixture
def database(database_kind, request, tmp_path):
    """Django's default database, which is never that of the `url` fixture."""
    if database_kind == "sqlite":
        options = {"transaction_mode": "IMMEDIATE"}
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "shop.db"), "OPTIONS": options}
    url, name = request.getfixturevalue("postgres_server").url, f"shop {uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f'CREATE DATABASE "{name}"')
    server = urlsplit(url)
    address = {"HOST": server.hostname, "PORT": server.port, "USER": server.username, "PASSWORD": "p@ss/?: %"}
    return {"ENGINE": "django.db.backends.postgresql", "NAME": name, **address}


@pytest.fixture
def project(fleet, database, namespace):
    """It keeps its jobs in its own database."""
    return Project(fleet, database, namespace)


@pytest.fixture
def apart(project, url):
    """It keeps its jobs in the store of the `app` fixture."""
    project.settings["FAIRLANE"]["URL"] = url
    return project

"""A test gives its own settings as JSON in $PROJECT_SETTINGS."""

import json
import os

SECRET_KEY = "for tests"
ALLOWED_HOSTS = ["127.0.0.1", "testserver"]
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "fairlane.contrib.django",
    "store",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
MIGRATION_MODULES = dict.fromkeys(["auth", "contenttypes", "sessions"])
ROOT_URLCONF = "project_urls"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
TASKS = {
    "default": {"BACKEND": "fairlane.contrib.django.backend.FairlaneBackend", "QUEUES": ["default", "mail"]},
    "second": {"BACKEND": "fairlane.contrib.django.backend.FairlaneBackend"},
    "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"},
}
globals().update(json.loads(os.environ["PROJECT_SETTINGS"]))

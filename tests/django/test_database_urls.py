"""The store's URL, as it is made of a PostgreSQL database's settings."""

import pytest
from psycopg.conninfo import conninfo_to_dict

from fairlane.contrib.django.settings import postgres_url

BLANK = dict.fromkeys(["NAME", "USER", "PASSWORD", "HOST", "PORT"], "") | {"OPTIONS": {}}


@pytest.mark.parametrize(
    ("database", "keywords"),
    [
        (
            {"NAME": "a b/c", "USER": "ada@x", "PASSWORD": "s3cret?/@:%", "HOST": "db.internal", "PORT": 5},
            {
                "dbname": "a b/c",
                "user": "ada@x",
                "password": "s3cret?/@:%",
                "host": "db.internal",
                "port": "5",
            },
        ),
        ({"NAME": "shop", "HOST": "/run/postgresql"}, {"dbname": "shop", "host": "/run/postgresql"}),
        ({"HOST": "::1", "PORT": "5"}, {"host": "::1", "port": "5"}),
        ({"HOST": "a,b", "PORT": "1,2"}, {"host": "a,b", "port": "1,2"}),
        (
            {"OPTIONS": {"service": "shop", "pool": True, "isolation_level": 4, "assume_role": "a b"}},
            {"service": "shop", "options": "-c role=a\\ b"},
        ),
    ],
)
def test_libpq_reads_back_what_django_would_have_given_it(database, keywords):
    url = postgres_url(BLANK | database)
    assert conninfo_to_dict(url.with_scheme("postgresql")) == keywords
    assert "s3cret" not in str(url)

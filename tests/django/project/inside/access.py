"""A mistake in the dashboard's `allow` lets nobody in."""

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.test import RequestFactory

from fairlane.contrib.django.urls import dashboard


async def is_staff(user):
    return user.is_staff


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("allow", [is_staff, lambda user: user.groups.filter(name="support").exists])
def test_an_answer_that_was_not_awaited_or_called_is_refused(allow):
    request = RequestFactory(SERVER_NAME="127.0.0.1").get("/")
    request.user = User.objects.get_or_create(username="customer")[0]
    (page, _), _ = dashboard(allow=allow)
    with pytest.raises(ImproperlyConfigured, match="allow returned a (coroutine|method)"):  # noqa: RUF043
        page.callback(request)

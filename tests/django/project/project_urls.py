from django.urls import include, path

from fairlane.contrib.django.urls import dashboard

urlpatterns = [
    path("staff/jobs/", include("fairlane.contrib.django.urls")),
    path(
        "look/", include(dashboard(allow=lambda user: True, read_only=lambda user: not user.is_staff), "look")
    ),
]

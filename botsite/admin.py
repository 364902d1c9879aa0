"""Take the token library's page out of the admin. It could make a token for any user."""

import knox.admin  # noqa: F401 - registers the page
from django.contrib import admin
from knox.models import AuthToken

admin.site.unregister(AuthToken)

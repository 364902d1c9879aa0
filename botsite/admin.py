"""The admin's pages for ways of getting in."""

import knox.admin  # noqa: F401 - registers the page
from django.contrib import admin
from django.http import HttpRequest
from knox.models import AuthToken

from botsite.models import Identity

# The token library's page could make a token for any user.
admin.site.unregister(AuthToken)


@admin.register(Identity)
class IdentityAdmin(admin.ModelAdmin):
    list_display = "user", "issuer", "needs_group", "refused", "signed_on_at"
    list_filter = "needs_group", "refused"
    list_select_related = ("user",)
    search_fields = "user__username", "subject"
    fields = "user", "issuer", "subject", "needs_group", "refused", "signed_on_at"
    readonly_fields = "user", "refused", "signed_on_at"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Identity | None = None) -> bool:
        """Whoever can change a subject can become its user, as with setting their password."""
        return super().has_change_permission(request) and request.user.has_perm("auth.change_user")

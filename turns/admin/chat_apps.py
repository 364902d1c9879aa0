from django.contrib import admin

from policy.admin.read_only import ReadOnlyAdmin
from turns.models import ChatLink, Pairing


@admin.register(ChatLink)
class ChatLinkAdmin(ReadOnlyAdmin):
    list_display = "handle", "kind", "bot", "state", "waiting", "error"
    # Never the tokens.
    fields = *list_display, "held_until", "created_at"
    list_filter = "kind", "state"
    search_fields = "handle", "bot__name", "bot__owner__username"
    ordering = ("-created_at",)

    @admin.display
    def waiting(self, link: ChatLink) -> int:
        return link.posts.exclude(due_at=None).count()


@admin.register(Pairing)
class PairingAdmin(ReadOnlyAdmin):
    list_display = fields = "user", "kind", "name", "person", "created_at"
    list_filter = ("kind",)
    search_fields = "name", "user__username"

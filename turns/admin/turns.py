"""Turns, calls and approvals, to look at."""

from django.contrib import admin
from django.urls import reverse
from django.utils.html import format_html

from policy.admin.read_only import ReadOnlyAdmin
from turns.models import Approval, Call, Turn


@admin.register(Turn)
class TurnAdmin(ReadOnlyAdmin):
    list_display = "created_at", "bot", "cause", "state", "stop_reason", "cost_usd", "its_calls"
    list_filter = "state", "stop_reason", "cause", "created_at"
    list_select_related = ("bot",)
    search_fields = "id", "bot__name", "bot__owner__username"
    ordering = ("-created_at",)
    fields = ("id", *list_display, "detail", "doing", "parent", "kind", "started_at", "ended_at")

    @admin.display(description="calls")
    def its_calls(self, turn: Turn) -> str:
        page = reverse("admin:turns_call_changelist")
        return format_html('<a href="{}?turn__id__exact={}">calls</a>', page, turn.pk)


@admin.register(Call)
class CallAdmin(ReadOnlyAdmin):
    list_display = "created_at", "tool", "turn__bot", "turn", "state"
    list_filter = "state", "created_at"
    list_select_related = ("turn__bot",)
    search_fields = "tool", "turn__bot__name", "turn__bot__owner__username"
    ordering = ("-created_at",)
    show_full_result_count = False
    fields = "turn", "tool", "input", "state", "result", "artifact", "started_at", "finished_at"


@admin.register(Approval)
class ApprovalAdmin(ReadOnlyAdmin):
    list_display = "created_at", "bot", "call", "state", "settled_at"
    list_filter = "state", "created_at"
    list_select_related = "bot", "call"
    search_fields = "call__tool", "bot__name", "bot__owner__username"
    ordering = ("-created_at",)
    fields = (*list_display, "turn", "reason", "ceiling", "decision", "note", "proposed_input")

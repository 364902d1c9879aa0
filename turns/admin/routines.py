from typing import cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from policy.admin.read_only import ReadOnlyAdmin
from turns.models import Routine, Run
from turns.routines import schedule
from turns.routines.changes import set_paused


@admin.register(Routine)
class RoutineAdmin(ReadOnlyAdmin):
    list_display = "name", "bot", "bot__owner", "when", "paused", "next_run_at"
    # Never the hook's token, which is the owner's secret.
    fields = "name", "bot", "instruction", "when", "minutes", "wait_limit_minutes", "paused"
    list_filter = "paused", "hook"
    list_select_related = ("bot__owner",)
    search_fields = "name", "bot__name", "bot__owner__username"
    search_help_text = "By name, bot or owner."
    ordering = ("-created_at",)
    actions = "pause", "resume"

    @admin.display
    def when(self, routine: Routine) -> str:
        return schedule.in_words(routine)

    def has_pause_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("turns.change_routine")

    @admin.action(description="Pause the selected routines", permissions=["pause"])
    def pause(self, request: HttpRequest, routines: QuerySet[Routine]) -> None:
        self._set_paused(request, routines, paused=True)

    @admin.action(description="Resume the selected routines", permissions=["pause"])
    def resume(self, request: HttpRequest, routines: QuerySet[Routine]) -> None:
        self._set_paused(request, routines, paused=False)

    def _set_paused(self, request: HttpRequest, routines: QuerySet[Routine], paused: bool) -> None:
        done = "Paused" if paused else "Resumed"
        for routine in routines:
            set_paused(routine, paused=paused, by=cast(User, request.user))
            self.log_change(request, routine, done)
        self.message_user(request, f"{done}: {len(routines)}.")


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = "slot", "routine", "routine__bot", "state", "turn__stop_reason", "detail"
    list_filter = ("state",)
    list_select_related = "routine__bot", "turn"
    search_fields = "routine__name", "routine__bot__name", "routine__bot__owner__username"
    search_help_text = "By routine, bot or owner."
    ordering = ("-created_at",)
    show_full_result_count = False

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet, Sum
from django.http import HttpRequest
from django.utils import timezone

from policy.admin.read_only import ReadOnlyAdmin, is_cascade
from turns.actions.spending import COUNTS
from turns.models import Account, Price, ServerCap, Usage


@admin.register(Account)
class AccountAdmin(admin.ModelAdmin):
    list_display = "user", "timezone", "spent_today", "daily_budget_usd"
    list_editable = ("daily_budget_usd",)
    fields = "user", "timezone", "daily_budget_usd"
    readonly_fields = ("user",)
    search_fields = ("user__username",)
    ordering = ("user__username",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        today = Sum("user__usage__cost_usd", filter=Q(user__usage__day=timezone.now().date()))
        return super().get_queryset(request).select_related("user").annotate(spent_usd=today)

    @admin.display(description="spent today ($)", ordering="spent_usd")
    def spent_today(self, account: Any) -> str:
        return f"{account.spent_usd or 0:.2f}"

    def save_model(self, request: HttpRequest, obj: Account, form: Any, change: bool) -> None:
        # The row also counts the owner's events, and a turn may have moved that on.
        obj.save(update_fields=form.changed_data)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_cascade(self, request)


@admin.register(ServerCap)
class ServerCapAdmin(admin.ModelAdmin):
    list_display = "__str__", "spent_today"

    @admin.display(description="spent today ($)")
    def spent_today(self, _: ServerCap) -> str:
        return f"{Usage.objects.today().aggregate(usd=Sum('cost_usd'))['usd'] or 0:.2f}"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and not ServerCap.objects.exists()


@admin.register(Price)
class PriceAdmin(admin.ModelAdmin):
    list_display = "model", "input_usd", "output_usd"
    ordering = ("model",)
    _about = (
        "A price here outranks the table that Botsite ships. Name the model as PROVIDER:NAME for "
        "one provider, or as NAME for all. A model with no price is counted as a very dear one."
    )
    fieldsets = [(None, {"fields": list_display, "description": _about})]


@admin.register(Usage)
class UsageAdmin(ReadOnlyAdmin):
    list_display = "day", "owner", "bot_name", "model", *COUNTS, "cost_usd", "estimated_calls"
    list_filter = ("model",)
    list_select_related = ("owner",)
    date_hierarchy = "day"
    search_fields = "owner__username", "bot_name"
    search_help_text = "By user or bot."
    ordering = "-day", "-cost_usd"

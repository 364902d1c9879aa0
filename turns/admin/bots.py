"""Bots, and the names of their secrets. No page here holds a secret's value."""

from decimal import Decimal
from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html_join

from policy.admin.read_only import ReadOnlyAdmin
from turns.actions.bots import delete_bot
from turns.engine.ending import end_all_turns
from turns.models import Bot, Secret

NOT_BINDING = {
    "daily_budget_usd": (
        "The owner can change this at any time. For a limit that they cannot raise, "
        "set their daily cap under Accounts."
    ),
    "fetch_within_egress": "The owner can change this at any time. A deny rule is binding.",
}


@admin.register(Bot)
class BotAdmin(admin.ModelAdmin):
    list_display = "__str__", "owner", "status", "computer", "own_cap", "work"
    list_filter = "status", "guest__provider", "guest__state"
    list_select_related = "owner", "guest"
    search_fields = "name", "owner__username"
    ordering = "owner__username", "name"
    # The rest is the owner's to change.
    readonly_fields = "name", "owner", "mission", "scripted", "status", "computer", "payer", "work"
    fields = (*readonly_fields, "daily_budget_usd", "fetch_within_egress")
    actions = ["stop_turns"]

    def get_form(self, *arguments: Any, **options: Any) -> Any:
        return super().get_form(*arguments, **options, help_texts=NOT_BINDING)

    def formfield_for_dbfield(self, *arguments: Any, **options: Any) -> Any:
        # Compared with what the page showed, so that an old page does not undo the owner's change.
        return super().formfield_for_dbfield(*arguments, **options, show_hidden_initial=True)

    @admin.display(description="cap that its owner can change ($)", ordering="daily_budget_usd")
    def own_cap(self, bot: Bot) -> Decimal:
        return bot.daily_budget_usd

    def computer(self, bot: Bot) -> str:
        return f"{bot.guest.provider}, {bot.guest.state}" if bot.guest.has_computer else "none"

    def work(self, bot: Bot) -> str:
        pages = {"rules": "policy_rule", "trail": "policy_decision", "turns": "turns_turn"}
        links = (
            (reverse(f"admin:{page}_changelist"), bot.pk, text) for text, page in pages.items()
        )
        return format_html_join(" · ", '<a href="{}?bot__id__exact={}">{}</a>', links)

    @admin.action(description="Cancel the turns of the selected bots", permissions=["change"])
    def stop_turns(self, request: HttpRequest, bots: QuerySet[Bot]) -> None:
        for bot in bots:
            end_all_turns(bot, by=cast(User, request.user))
        self.message_user(request, "Their turns were cancelled.")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def save_model(self, request: HttpRequest, bot: Bot, form: Any, change: bool) -> None:
        bot.save(update_fields=form.changed_data)

    def delete_model(self, request: HttpRequest, bot: Bot) -> None:
        delete_bot(bot)

    def delete_queryset(self, request: HttpRequest, bots: QuerySet[Bot]) -> None:
        for bot in bots:
            delete_bot(bot)


@admin.register(Secret)
class SecretAdmin(ReadOnlyAdmin):
    fields = list_display = ("name", "bot", "hosts", "origins", "totp", "created_at")
    search_fields = "name", "bot__name", "bot__owner__username"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Secret]:
        return super().get_queryset(request).select_related("bot")

"""Bots, and the names of their secrets. No page here holds a secret's value."""

from decimal import Decimal
from typing import Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html_join

from policy.admin.read_only import ReadOnlyAdmin
from turns.actions.bots import delete_bot
from turns.actions.transfer import transfer_bot
from turns.base.errors import Conflict
from turns.engine.ending import end_all_turns
from turns.models import Bot, Secret

NOT_BINDING = {
    "daily_budget_usd": (
        "The owner can change this at any time. For a limit that they cannot raise, "
        "set their daily cap under Accounts."
    ),
    "fetch_within_egress": "The owner can change this at any time. A deny rule is binding.",
}


class BotActionForm(ActionForm):
    new_owner = forms.CharField(label="New owner’s username, to hand on:", required=False)


@admin.register(Bot)
class BotAdmin(admin.ModelAdmin):
    list_display = "__str__", "owner", "status", "computer", "own_cap", "work"
    list_filter = "status", "owner__is_active", "guest__provider", "guest__state"
    list_select_related = "owner", "guest"
    search_fields = "name", "owner__username"
    ordering = "owner__username", "name"
    # The rest is the owner's to change.
    readonly_fields = (
        *("name", "owner", "shared_with", "mission", "scripted"),
        *("status", "computer", "payer", "work"),
    )
    fields = (*readonly_fields, "daily_budget_usd", "fetch_within_egress")
    actions = ["stop_turns", "hand_on"]
    action_form = BotActionForm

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

    def shared_with(self, bot: Bot) -> str:
        members = bot.members.select_related("user", "group").order_by("created_at")
        return ", ".join(f"{member} ({member.role})" for member in members) or "nobody"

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

    @admin.action(
        description="Hand on the selected bots of deactivated owners", permissions=["change"]
    )
    def hand_on(self, request: HttpRequest, bots: QuerySet[Bot]) -> None:
        name = request.POST.get("new_owner", "").strip()
        if not (heir := User.objects.filter(username=name, is_active=True).first()):
            problem = "Give an active user’s name as the new owner, beside the action."
            self.message_user(request, problem, messages.ERROR)
            return
        for bot in bots:
            if problem := self._hand_on(request, bot, heir):
                self.message_user(request, f"{bot} was not handed on. {problem}", messages.ERROR)
            else:
                self.log_change(request, bot, f"Handed to {heir}.")
                self.message_user(request, f"{bot} now belongs to {heir}.")

    def _hand_on(self, request: HttpRequest, bot: Bot, heir: User) -> str:
        """Return why it could not be done, or nothing."""
        if bot.owner.is_active:
            return f"Its owner, {bot.owner}, is active, and only they can do that."
        try:
            transfer_bot(bot, heir, by=cast(User, request.user))
        except ValidationError as error:
            return " ".join(error.messages)
        except Conflict as error:
            return str(error)
        return ""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def save_model(self, request: HttpRequest, bot: Bot, form: Any, change: bool) -> None:
        bot.save(update_fields=form.changed_data)

    def delete_model(self, request: HttpRequest, bot: Bot) -> None:
        delete_bot(bot, by=cast(User, request.user))

    def delete_queryset(self, request: HttpRequest, bots: QuerySet[Bot]) -> None:
        for bot in bots:
            self.delete_model(request, bot)


@admin.register(Secret)
class SecretAdmin(ReadOnlyAdmin):
    fields = list_display = ("name", "bot", "hosts", "origins", "totp", "created_at")
    search_fields = "name", "bot__name", "bot__owner__username"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Secret]:
        return super().get_queryset(request).select_related("bot")

"""The admin's rules, with what only this layer knows: who a bot's people are."""

from typing import Any

from django.contrib import admin, messages

from policy.admin.rules import RuleAdmin
from policy.models import Rule
from turns import access

admin.site.unregister(Rule)


@admin.register(Rule)
class CheckedRuleAdmin(RuleAdmin):
    def save_model(self, request: Any, obj: Rule, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if warning := access.shortfall(access.bots_under(obj, request.user), obj.approvers):
            self.message_user(request, warning, messages.WARNING)

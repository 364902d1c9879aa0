from typing import Any

from django.contrib import admin
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path

from policy import rules
from policy.admin.forms import ReachForm, RuleForm, WhatIfForm
from policy.admin.read_only import is_cascade
from policy.decide import Tier, applies, decide
from policy.models import Rule


class ReachFilter(admin.SimpleListFilter):
    title = parameter_name = "reach"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("all", "Every bot"), ("group", "A group"), ("user", "A user"), ("bot", "One bot")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Rule]) -> QuerySet[Rule]:
        if self.value() in ("group", "user", "bot"):
            return queryset.filter(**{f"{self.value()}__isnull": False})
        return queryset.filter(bot=None, user=None, group=None) if self.value() else queryset


class Choices(AutocompleteJsonView):
    def serialize_result(self, obj: Any, to_field_name: str) -> dict[str, str]:
        """Many owners have a bot of the same name."""
        label = f"{obj} ({obj.owner})" if self.source_field.name == "bot" else str(obj)
        return {"id": str(obj.pk), "text": label}


@admin.register(Rule)
class RuleAdmin(admin.ModelAdmin):
    """Staff write admin rules here. They see owners' rules, which only the owners change."""

    form = RuleForm
    list_display = (
        *("subject", "effect", "approvers", "matching"),
        *("reach", "tier", "reason", "created_at"),
    )
    list_filter = "tier", "effect", ReachFilter, "group", "tool", "category"
    list_select_related = "bot__owner", "user", "group"
    search_fields = (
        *("tool", "connector", "category", "match", "reason"),
        *("bot__name", "bot__owner__username", "user__username", "group__name"),
    )
    search_help_text = "By tool, pattern, reason, bot, user or group."
    ordering = ("-created_at",)
    fieldsets = [
        (
            "Effect",
            {
                "fields": ["effect", "approvers", "reason"],
                "description": "An admin deny or ask is a ceiling: an owner can be stricter, never "
                "looser. An admin allow replaces the default, and yields to the owner's rules.",
            },
        ),
        (
            "Calls",
            {
                "fields": ["tool", "match", "connector", "category"],
                "description": "Name one tool, one connector or one category. A deny pattern "
                "guards against mistakes; the sandbox is the barrier.",
            },
        ),
        (
            "Reach",
            {
                "fields": ["bot", "user", "group"],
                "description": "Choose one, or leave all three empty to reach every bot.",
            },
        ),
    ]

    @admin.display(description="match")
    def matching(self, rule: Rule) -> str:
        return rule.match_text

    def has_change_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        is_owners = obj is not None and obj.tier == Tier.OWNER
        return not is_owners and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        is_owners = obj is not None and obj.tier == Tier.OWNER and not is_cascade(self, request)
        return not is_owners and super().has_delete_permission(request, obj)

    def save_model(self, request: Any, obj: Rule, form: Any, change: bool) -> None:
        rules.save_rule(request.user, obj)

    def get_urls(self) -> list[URLPattern]:
        guarded = self.admin_site.admin_view
        choices = Choices.as_view(admin_site=self.admin_site)
        return [
            path("choices/", guarded(choices), name="policy_rule_choices"),
            path("what-if/", guarded(self.what_if), name="policy_rule_what_if"),
            path("no-commands/", guarded(self.no_commands), name="policy_rule_no_commands"),
            *super().get_urls(),
        ]

    def what_if(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        form, answer = WhatIfForm(request.POST or None), {}
        if form.is_valid():
            bot, proposal = form.cleaned_data["bot"], form.proposal()
            reaching = rules.rules_for(bot.pk, bot.owner_id)
            verdict = decide(reaching, proposal)
            heard = [r for r in reaching if r.pk == verdict.rule_id or applies(r, proposal)]
            answer = {"verdict": verdict, "rules": heard}
        return self._page(request, "what_if", "What would happen to this call?", form, **answer)

    def no_commands(self, request: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = ReachForm(request.POST or None)
        if not form.is_valid():
            preset = [Rule(**subject) for subject in rules.NO_COMMANDS]
            return self._page(request, "no_commands", "No commands", form, rules=preset)
        written = rules.deny_commands(request.user, **form.reach())
        for rule in written:
            self.log_addition(request, rule, 'The "no commands" preset.')
        self.message_user(request, f"Commands are now denied for {written[0].reach}.")
        return redirect("admin:policy_rule_changelist")

    def _page(
        self, request: HttpRequest, template: str, title: str, form: Form, **context: Any
    ) -> HttpResponse:
        context |= self.admin_site.each_context(request)
        context |= {"title": title, "form": form, "opts": self.opts}
        return render(request, f"admin/policy/rule/{template}.html", context)

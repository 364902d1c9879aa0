from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AutocompleteSelect

from policy import catalog
from policy.catalog import Category
from policy.decide import Proposal, Tier
from policy.models import Rule


class ToolInput(forms.TextInput):
    """Offers the catalog, and takes a connector's tool too."""

    template_name = "admin/policy/tool_input.html"

    def get_context(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        context = super().get_context(*arguments, **options)
        context["widget"]["attrs"] |= {"list": "tools", "class": "vTextField"}
        return context | {"tools": sorted(catalog.TOOLS.items())}


def json_box() -> forms.Textarea:
    return forms.Textarea({"rows": 3, "class": "vLargeTextField"})


class Chooser(AutocompleteSelect):
    """Searches for a rule's bot, user or group."""

    url_name = "%s:policy_rule_choices"

    def __init__(self, field: str) -> None:
        super().__init__(Rule._meta.get_field(field), admin.site)


def choice_of(field: str, *, required: bool = False) -> forms.ModelChoiceField:
    model: Any = Rule._meta.get_field(field).related_model
    return forms.ModelChoiceField(model.objects.all(), widget=Chooser(field), required=required)


class RuleForm(forms.ModelForm):
    class Meta:
        model = Rule
        fields = (
            "effect",
            "approvers",
            "tool",
            "match",
            "connector",
            "category",
            "bot",
            "user",
            "group",
            "reason",
        )
        widgets = {"tool": ToolInput, "match": json_box()} | {
            field: Chooser(field) for field in ("bot", "user", "group")
        }

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if "approvers" in self.fields:
            self.fields["approvers"].required = False
        if self.instance._state.adding:
            self.instance.tier = Tier.ADMIN

    def clean_approvers(self) -> int:
        return self.cleaned_data["approvers"] or 1


class ReachForm(forms.Form):
    bot = choice_of("bot")
    user = choice_of("user")
    group = choice_of("group")
    everyone = forms.BooleanField(label="Every bot", required=False)

    def clean(self) -> None:
        if not self.errors and sum(map(bool, self.cleaned_data.values())) != 1:
            raise forms.ValidationError("Choose one: a bot, a user, a group or every bot.")

    def reach(self) -> dict[str, Any]:
        return {field: self.cleaned_data[field] for field in ("bot", "user", "group")}


class WhatIfForm(forms.Form):
    bot = choice_of("bot", required=True)
    tool = forms.CharField(max_length=128, widget=ToolInput)
    arguments = forms.JSONField(
        required=False, widget=json_box(), help_text='As JSON: {"command": "git push"}'
    )
    trusted = forms.BooleanField(
        required=False,
        help_text="For a connector's tool: it is marked read-only, and the owner trusts the mark.",
    )

    def clean_tool(self) -> str:
        if not catalog.knows(tool := self.cleaned_data["tool"]):
            raise forms.ValidationError(catalog.unknown_tool(tool))
        return tool

    def clean_arguments(self) -> dict[str, Any]:
        arguments = self.cleaned_data["arguments"] or {}
        if not isinstance(arguments, dict):
            raise forms.ValidationError("Give a JSON object.")
        for argument in arguments.keys() - {"reason"}:
            if fault := catalog.unknown_argument(self.cleaned_data.get("tool", ""), argument):
                raise forms.ValidationError(fault)
        return arguments

    def proposal(self) -> Proposal:
        tool, arguments = self.cleaned_data["tool"], self.cleaned_data["arguments"]
        if entry := catalog.TOOLS.get(tool):
            return Proposal(tool, entry.category, arguments, entry.asks)
        asks = not self.cleaned_data["trusted"]
        return Proposal(tool, Category.CONNECTOR, arguments, asks, catalog.connector_of(tool))

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest

from turns.actions.providers import change_provider, delete_provider
from turns.models import ModelProvider

FIELDS = "name", "kind", "base_url", "context_tokens", "vision", "free", "timeout_seconds"


class ProviderForm(forms.ModelForm):
    api_key = forms.CharField(
        label="Key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is never shown again. Leave this empty to keep the stored one.",
    )
    model = forms.CharField(label="Model to try", required=False, help_text="It is not stored.")

    class Meta:
        model = ModelProvider
        fields = FIELDS

    def full_clean(self) -> None:
        """Saving tries the provider, and its faults belong in the form. So it is done here."""
        super().full_clean()
        if not self.is_bound or self.errors:
            return
        fields = {name: self.cleaned_data[name] for name in (*FIELDS, "model")}
        if key := self.cleaned_data["api_key"]:
            fields["api_key"] = key
        stored = ModelProvider.objects.filter(pk=self.instance.pk).first()
        try:
            change_provider(stored or self.instance, **fields)
        except ValidationError as error:
            self.add_error(None, error)


@admin.register(ModelProvider)
class ProviderAdmin(admin.ModelAdmin):
    form = ProviderForm
    fields = *FIELDS[:3], "api_key", *FIELDS[3:], "model"
    list_display = "name", "kind", "base_url", "context_tokens", "free"
    ordering = ("name",)

    def changeform_view(
        self,
        request: HttpRequest,
        object_id: str | None = None,
        form_url: str = "",
        extra_context: Any = None,
    ) -> Any:
        # Without Django's transaction, which would hold SQLite's lock while the provider is tried.
        return self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]

    def save_model(self, request: HttpRequest, obj: ModelProvider, form: Any, change: bool) -> None:
        """The form has saved it."""

    def delete_model(self, request: HttpRequest, obj: ModelProvider) -> None:
        delete_provider(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[ModelProvider]) -> None:
        for provider in queryset:
            delete_provider(provider)

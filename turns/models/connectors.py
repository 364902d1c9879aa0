import json
from typing import Any, Self

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models
from django.db.models.functions import Lower

from policy.catalog import CONNECTOR_NAME
from policy.plumbing.encryption import EncryptedTextField
from turns.models.base import Record
from turns.models.bots import Bot
from turns.models.remote_tools import RemoteTool

tool_prefix = RegexValidator(
    rf"\A{CONNECTOR_NAME.pattern}\Z",
    "This starts the names of its tools: use letters, digits, hyphens and single underscores.",
)


class ConnectorQuerySet(models.QuerySet["Connector"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(owner=user)


class Connector(Record):
    """An MCP server, and the tools that it last listed."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="connectors")
    name = models.CharField(max_length=40, validators=[tool_prefix])
    # Some hosted servers put their key in the URL.
    url = EncryptedTextField()
    headers_json = EncryptedTextField(default="{}", editable=False)
    trust_read_only = models.BooleanField(
        default=False, help_text="Tools that the server marks read-only run without asking."
    )
    # Text, because PostgreSQL's `jsonb` would reorder a schema's keys and refuse its NULs.
    tools_json = models.TextField(default="[]", editable=False)
    asked_at = models.DateTimeField(null=True, blank=True, editable=False)
    error = models.TextField(blank=True, editable=False, help_text="Why the last listing failed.")
    slow = models.BooleanField(
        default=False, editable=False, help_text="Its last listing took too long to wait for."
    )
    bots = models.ManyToManyField(Bot, related_name="connectors", blank=True)

    objects = ConnectorQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint("owner", Lower("name"), name="connector_name_unique")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def headers(self) -> dict[str, str]:
        return json.loads(self.headers_json)

    @property
    def tools(self) -> dict[str, RemoteTool]:
        """By the names that the model and the rules know them by."""
        tools = (RemoteTool(**fields) for fields in json.loads(self.tools_json))
        return {f"{self.name}__{tool.name}": tool for tool in tools}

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
from turns.models.turns import Turn

tool_prefix = RegexValidator(
    rf"\A{CONNECTOR_NAME.pattern}\Z",
    "This starts the names of its tools: use letters, digits, hyphens and single underscores.",
)


class ConnectorQuerySet(models.QuerySet["Connector"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(owner=user)


class Listing(Record):
    """What a server offered when it was last asked."""

    # Text, because PostgreSQL's `jsonb` would reorder a schema's keys and refuse its NULs.
    tools_json = models.TextField(default="[]", editable=False)
    asked_at = models.DateTimeField(null=True, blank=True, editable=False)
    error = models.TextField(blank=True, editable=False, help_text="Why the last listing failed.")
    slow = models.BooleanField(
        default=False, editable=False, help_text="Its last listing took too long to wait for."
    )
    instructions = models.TextField(blank=True, editable=False)

    class Meta:
        abstract = True

    @property
    def remote_tools(self) -> list[RemoteTool]:
        return [RemoteTool(**fields) for fields in json.loads(self.tools_json)]


class Connector(Listing):
    """An MCP server: one at a URL, or a command that runs on each bot's own computer."""

    class SignIn(models.TextChoices):
        NONE = "none"
        # The server asks for a sign-in or a key, and has never had one.
        NEEDED = "needed"
        DONE = "done"
        LAPSED = "lapsed"

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="connectors")
    name = models.CharField(max_length=40, validators=[tool_prefix])
    # Some hosted servers put their key in the URL.
    url = EncryptedTextField(blank=True)
    headers_json = EncryptedTextField(default="{}", editable=False)
    trust_read_only = models.BooleanField(
        default=False, help_text="Tools that the server marks read-only run without asking."
    )
    uses_sse = models.BooleanField(default=False, editable=False)

    command = models.TextField(blank=True)
    secrets = models.JSONField(
        default=list, blank=True, help_text="Names in a bot's vault, for the command's environment."
    )

    sign_in = models.CharField(max_length=6, choices=SignIn, default=SignIn.NONE, editable=False)
    sign_in_error = models.TextField(blank=True, editable=False, help_text="Why it lapsed.")
    lapsed_at = models.DateTimeField(null=True, blank=True, editable=False)
    wanted_scopes = models.JSONField(default=list, blank=True, editable=False)
    # For an authorization server that registers no client by itself.
    client_id = models.CharField(max_length=500, blank=True)
    client_secret = EncryptedTextField(blank=True)
    client_issuer = models.TextField(blank=True, editable=False)

    bots = models.ManyToManyField(Bot, related_name="connectors", blank=True)

    objects = ConnectorQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint("owner", Lower("name"), name="connector_name_unique")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def has_tokens(self) -> bool:
        return self.sign_in in (Connector.SignIn.DONE, Connector.SignIn.LAPSED)

    @property
    def headers(self) -> dict[str, str]:
        return json.loads(self.headers_json)

    @property
    def tools(self) -> dict[str, RemoteTool]:
        """By the names that the model and the rules know them by."""
        return {f"{self.name}__{tool.name}": tool for tool in self.remote_tools}

    def listing_for(self, bot: Bot) -> Listing | None:
        if self.url:
            return self
        return self.local_listings.filter(bot=bot).first() if bot.guest.has_computer else None


class LocalListing(Listing):
    """What a command offered on one bot's computer, which must not speak for another bot's."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="local_listings")
    bot = models.ForeignKey(Bot, models.CASCADE, related_name="local_listings")

    class Meta:
        constraints = [models.UniqueConstraint("connector", "bot", name="one_local_listing")]


class ConnectorSession(Record):
    """A turn's session with a server, in which any worker can make the next call."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="+")
    # Emptied when the connector is deleted or moved, so that beat still stops its command.
    connector = models.ForeignKey(Connector, models.SET_NULL, null=True, related_name="sessions")
    is_local = models.BooleanField()
    # Whoever has a session's id may be able to act in it.
    state_json = EncryptedTextField(default="{}")

    class Meta:
        constraints = [models.UniqueConstraint("turn", "connector", name="one_session_a_turn")]


class SignInRecord(models.Model):
    """Tokens, a registration or a sign-in under way, as the MCP SDK stores them."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="sign_in_records")
    key = models.CharField(max_length=128)
    value = EncryptedTextField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("connector", "key", name="one_sign_in_record")]

    def __str__(self) -> str:
        return self.key

from django.contrib import admin

from policy.admin.read_only import ReadOnlyAdmin
from turns.models import Connector
from turns.web.http import parse_url


@admin.register(Connector)
class ConnectorAdmin(ReadOnlyAdmin):
    """Staff govern connectors with rules. They see no headers, and of the URL only its host."""

    list_display = "name", "owner", "host", "trust_read_only", "answering", "asked_at"
    fields = *list_display, "bots", "tool_names"
    list_filter = ("trust_read_only",)
    list_select_related = ("owner",)
    search_fields = "name", "owner__username"
    ordering = ("-created_at",)

    @admin.display
    def host(self, connector: Connector) -> str:
        return parse_url(connector.url).netloc.decode() if connector.url else "(a command)"

    @admin.display(boolean=True)
    def answering(self, connector: Connector) -> bool:
        # The error itself can quote the URL, or a server that echoes its key.
        return not connector.error

    @admin.display(description="tools")
    def tool_names(self, connector: Connector) -> str:
        return ", ".join(connector.tools)

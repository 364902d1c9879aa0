"""Django REST framework's pluggable parts, as Botsite needs them."""

import json
import re
from datetime import UTC, datetime
from typing import IO, Any, cast

import knox.auth
from rest_framework import exceptions, negotiation, pagination, parsers, renderers
from rest_framework.request import Request
from rest_framework.utils.json import strict_constant

from botsite import tokens
from botsite.users import has_lapsed

# Parsed, a value takes 25 times the room of its text. No body of the usual limit can reach this.
MAX_JSON_VALUES = 2**20


class BearerAuthentication(knox.auth.TokenAuthentication):
    def authenticate_credentials(self, token: bytes) -> Any:
        if not token.isalnum():
            raise exceptions.AuthenticationFailed("Invalid token.")
        user, key = super().authenticate_credentials(token)
        if has_lapsed(user):
            raise exceptions.AuthenticationFailed(
                "This token is suspended until its user next signs in by single sign-on."
            )
        tokens.note_use(key.details)
        return tokens.holder_of(key), key


class JSONParser(parsers.JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        body, encoding = stream.read(), parsers.get_encoding(parser_context or {})
        if sum(map(body.count, b",[{")) > MAX_JSON_VALUES:
            raise exceptions.ParseError(f"The JSON has more than {MAX_JSON_VALUES:,} values.")
        try:
            # Given bytes, `loads` follows a byte order mark.
            text = body if encoding.lower() in ("utf-8", "utf8") else body.decode(encoding)
            return json.loads(text, parse_constant=strict_constant)
        except RecursionError:
            raise exceptions.ParseError("The JSON is nested too deeply.") from None
        except ValueError as error:
            raise exceptions.ParseError(f"The body is not valid JSON: {error}") from None


class JSONRenderer(renderers.JSONRenderer):
    # An error may quote half of a surrogate pair, which only an escape can carry.
    ensure_ascii = True


class LenientNegotiation(negotiation.DefaultContentNegotiation):
    """Routes that send files or events still answer their errors in JSON, whatever is accepted."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        try:
            return super().select_renderer(request, renderers, format_suffix)
        except exceptions.NotAcceptable:
            return renderers[0], renderers[0].media_type


class Pages(pagination.CursorPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 500

    def get_page_size(self, request: Request) -> int | None:
        if not re.fullmatch(r"[1-9][0-9]{0,9}|", request.query_params.get("page_size", "")):
            raise exceptions.ValidationError({"page_size": ["Give a whole number above 0."]})
        return super().get_page_size(request)

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        """The framework would hand a forged position to the database."""
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None:
            try:
                moment = datetime.fromisoformat(str(cursor.position)).astimezone(UTC)
            except (ValueError, OverflowError):
                raise exceptions.NotFound(self.invalid_cursor_message) from None
            return cursor._replace(position=cast(Any, str(moment)))
        return cursor

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        newest_first = request.query_params.get("ordering") == "-created_at"
        return ("-created_at", "-pk") if newest_first else ("created_at", "pk")

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        orders = {"type": "string", "enum": ["created_at", "-created_at"]}
        ordering = {"name": "ordering", "in": "query", "required": False, "schema": orders}
        return [*super().get_schema_operation_parameters(view), ordering]

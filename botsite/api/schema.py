"""What the OpenAPI schema says that the views cannot."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

DETAIL = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
ERRORS = {
    "400": ("Bad input: messages by field, or a `detail`.", {"type": "object"}),
    "401": ("No valid token.", DETAIL),
    "403": ("Your role or your token's scope is too low, or it is for staff only.", DETAIL),
    "404": ("It does not exist, or is not shared with you.", DETAIL),
    "409": ("The state of things does not allow it.", DETAIL),
    "413": ("The body is past its limit.", DETAIL),
    "415": ("The body is of a type that this route does not take.", DETAIL),
    "429": ("Too many requests.", DETAIL),
    "503": ("A service that the request needs is not answering.", DETAIL),
}


class Schema(AutoSchema):
    def get_operation(self, *arguments: Any, **options: Any) -> Any:
        if operation := super().get_operation(*arguments, **options):
            for status, (description, schema) in ERRORS.items():
                error = {
                    "description": description,
                    "content": {"application/json": {"schema": schema}},
                }
                operation["responses"].setdefault(status, error)
        return operation


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "botsite.api.framework.BearerAuthentication"
    name = "bearer"
    priority = 1

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}

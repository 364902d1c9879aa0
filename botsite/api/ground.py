import base64
from typing import Any

import pydantic
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from PIL import Image
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from guests.grounding.controls import MAX_TARGET, Control, Controls, Grounding, Purpose
from guests.grounding.pictures import BadPicture, open_png
from guests.grounding.service import ground
from turns.llm.errors import ModelError, OverBudget
from turns.llm.grounding import grounding_model
from turns.models import Role


@extend_schema_field({"type": "array", "items": Control.model_json_schema()})
class ControlsField(serializers.Field):
    adapter = pydantic.TypeAdapter(Controls)

    def to_internal_value(self, data: Any) -> list[Control]:
        try:
            return self.adapter.validate_python(data)
        except pydantic.ValidationError as error:
            faults = error.errors(include_input=False)[:10]
            raise serializers.ValidationError(
                [f"{'.'.join(map(str, f['loc'])) or 'controls'}: {f['msg']}" for f in faults]
            ) from None


class GroundInput(serializers.Serializer):
    target = serializers.CharField(max_length=MAX_TARGET)
    screenshot = serializers.CharField(help_text="A PNG, in base64.")
    controls = ControlsField(default=list, allow_null=True)
    purpose = serializers.ChoiceField([purpose.value for purpose in Purpose], default="click")

    def validate_screenshot(self, text: str) -> Image.Image:
        try:
            return open_png(base64.b64decode(text))
        except ValueError:
            raise serializers.ValidationError("This is not base64.") from None
        except BadPicture as error:
            raise serializers.ValidationError(str(error)) from None


class NoModel(exceptions.APIException):
    status_code = 503


class Ground(View):
    writes = Role.MEMBER

    @extend_schema(request=GroundInput, responses=Grounding)
    def post(self, request: Request) -> Response:
        """Find the one control that a sentence describes. Inference counts toward your cap."""
        given = self.body(GroundInput)
        try:
            found = ground(
                given["target"],
                given["controls"] or [],
                given["screenshot"],
                grounding_model(self.user.pk),
                Purpose(given["purpose"]),
            )
        except OverBudget as error:
            raise exceptions.Throttled(detail=str(error)) from error
        except ModelError as error:
            raise NoModel(str(error)) from error
        return Response(found.model_dump())


urlpatterns = [path("ground/", Ground.as_view())]

"""Turn the product's refusals into HTTP."""

import logging
from typing import Any

from django.core import exceptions as django
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions, serializers, views
from rest_framework.response import Response

from guests.errors import Exists, GuestError, Missing, TooLarge
from turns.base.errors import CallFailed, Conflict
from turns.base.storage import StorageDown
from turns.base.text import clip

logger = logging.getLogger(__name__)

MESSAGE_CHARS = 500
STATUSES = [
    (Missing, 404),
    (Exists, 412),
    (TooLarge, 413),
    (GuestError, 409),
    (Conflict, 409),
    (CallFailed, 409),
    (StorageDown, 503),
]


def answer(error: Exception, context: dict[str, Any]) -> Response:
    if isinstance(error, django.ValidationError):
        error = exceptions.ValidationError(serializers.as_serializer_error(error))
    elif isinstance(error, django.SuspiciousOperation):
        error = exceptions.ParseError(str(error))
    elif isinstance(error, django.ObjectDoesNotExist):  # It was deleted during the request.
        error = exceptions.NotFound()
    elif isinstance(error, OperationalError | InterfaceError):
        logger.warning("The database failed a request: %s", error)
        return Response({"detail": "The database is not answering. Try again."}, status=503)
    for kind, status in STATUSES:
        if isinstance(error, kind):
            return Response({"detail": str(error)}, status=status)
    if isinstance(error, exceptions.ValidationError):
        error.detail = _brief(error.detail)
    if response := views.exception_handler(error, context):
        return response
    logger.error("A request failed", exc_info=error)
    return Response({"detail": "Botsite hit a fault of its own. Its log has more."}, status=500)


def _brief(detail: Any) -> Any:
    """A message may quote the input, which can be a megabyte long."""
    if isinstance(detail, dict):
        return {clip(str(key), MESSAGE_CHARS): _brief(value) for key, value in detail.items()}
    return list(map(_brief, detail)) if isinstance(detail, list) else clip(detail, MESSAGE_CHARS)


@csrf_exempt
def no_such_route(request: HttpRequest) -> JsonResponse:
    hint = "" if request.path.endswith("/") else " Every route ends with a slash."
    return JsonResponse({"detail": f"There is no such route.{hint}"}, status=404)

"""The answer to a request that failed because the disk is full."""

import logging
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from rest_framework.response import Response

from botsite.api import errors
from policy.plumbing.full_disk import DISK_FULL, is_disk_full

logger = logging.getLogger(__name__)


def answer_api_error(error: Exception, context: dict[str, Any]) -> Response:
    if not is_disk_full(error):
        return errors.answer(error, context)
    logger.error("%s (%s)", DISK_FULL, error)
    return Response({"detail": DISK_FULL}, status=503)


class FullDiskMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not is_disk_full(error):
            return None
        logger.error("%s (%s)", DISK_FULL, error)
        return HttpResponse(render_to_string("500.html", {"cause": DISK_FULL}), status=503)

"""The page for a request that failed because the disk is full."""

import logging

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from policy.plumbing.full_disk import DISK_FULL, is_disk_full

logger = logging.getLogger(__name__)


class FullDiskMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not is_disk_full(error):
            return None
        logger.error("A request failed because the disk is full: %s", error)
        return HttpResponse(render_to_string("500.html", {"cause": DISK_FULL}), status=503)

"""The service worker, which gives the installed console a page for when it has no connection."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe


@require_safe
@cache_control(no_cache=True)
def service_worker(request: HttpRequest) -> HttpResponse:
    """Not a static file: a worker serves only the pages below its own path."""
    page = json.dumps(render_to_string("console/offline.html"))
    return render(request, "console/service-worker.js", {"page": page}, "text/javascript")

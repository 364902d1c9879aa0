"""What balancers and monitors ask of a web process."""

from django.db import Error
from django.http import HttpRequest, HttpResponsePermanentRedirect, JsonResponse
from django.middleware import common

from policy.plumbing.full_disk import DISK_FULL, is_disk_full
from turns.models import Account


class CommonMiddleware(common.CommonMiddleware):
    """They ask for a process by its own address, which is no allowed host."""

    def process_request(self, request: HttpRequest) -> HttpResponsePermanentRedirect | None:
        if request.path in ("/healthz", "/metrics"):
            return None
        return super().process_request(request)


def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Account.objects.exists()
    except Error as error:
        detail = DISK_FULL if is_disk_full(error) else "The database is not answering."
        return JsonResponse({"detail": detail}, status=503)
    return JsonResponse({"status": "ok"})

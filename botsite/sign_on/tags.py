"""What templates need to know of sign-on."""

import logging

from django import template
from django.conf import settings

from botsite.sign_on import configuration

log = logging.getLogger(__name__)
register = template.Library()


@register.simple_tag
def sign_on_state() -> dict[str, object]:
    if not configuration.is_wanted():
        return {}
    if fault := configuration.fault():
        log.error("Single sign-on is off. %s", fault)
        return {"fault": fault}
    return {"is_on": True, "issuer": settings.OIDC_ISSUER, "groups": settings.OIDC_GROUPS}

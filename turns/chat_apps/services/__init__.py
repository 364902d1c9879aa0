"""The chat services, by kind. Every module here is loaded."""

import json
import pkgutil
from importlib import import_module

from turns.chat_apps.interface import Identity, Service
from turns.models import ChatLink

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

SERVICES: dict[str, type[Service]] = {one.kind: one for one in Service.__subclasses__()}


def service_of(link: ChatLink) -> Service:
    return SERVICES[link.kind](json.loads(link.tokens), Identity(link.account, link.handle))


def url_of(link: ChatLink, code: str = "") -> str:
    return SERVICES[link.kind].url_of(Identity(link.account, link.handle), code)

"""HTTP clients for the services. Loading the certificates is slow, so it is done once."""

import ssl
from functools import cache

import httpx2

from turns.chat_apps.interface import CALL_SECONDS


@cache
def certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


@cache
def client() -> httpx2.Client:
    limits = httpx2.Limits(max_connections=None)
    return httpx2.Client(verify=certificates(), timeout=CALL_SECONDS, limits=limits)

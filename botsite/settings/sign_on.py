"""Single sign-on. These are checked when they are used, so that a bad one stops no server."""

import os

from botsite.settings import environment as env

OIDC_ISSUER = env.text("BOTSITE_OIDC_ISSUER")
OIDC_CLIENT_ID = env.text("BOTSITE_OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("BOTSITE_OIDC_CLIENT_SECRET")
# They must equal the provider's names, whatever the locale, and when pasted from a web page.
OIDC_GROUPS = [
    os.fsencode(name).decode(errors="replace").replace("\N{NO-BREAK SPACE}", " ").strip()
    for name in env.items("BOTSITE_OIDC_GROUPS")
]
OIDC_GROUPS_CLAIM = env.text("BOTSITE_OIDC_GROUPS_CLAIM", "groups")
OIDC_SCOPES = env.text("BOTSITE_OIDC_SCOPES").replace(",", " ").split()

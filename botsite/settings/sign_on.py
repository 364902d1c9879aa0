"""Single sign-on. These are checked when they are used, so that a bad one stops no server."""

from botsite.settings import environment as env

OIDC_ISSUER = env.text("BOTSITE_OIDC_ISSUER")
OIDC_CLIENT_ID = env.text("BOTSITE_OIDC_CLIENT_ID")
OIDC_CLIENT_SECRET = env.text("BOTSITE_OIDC_CLIENT_SECRET")
OIDC_GROUPS = env.items("BOTSITE_OIDC_GROUPS")
OIDC_GROUPS_CLAIM = env.text("BOTSITE_OIDC_GROUPS_CLAIM", "groups")
OIDC_SCOPES = env.text("BOTSITE_OIDC_SCOPES").replace(",", " ").split()

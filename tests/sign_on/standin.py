"""A provider in this process, which can be made to say anything."""

import json
import time
from urllib.parse import parse_qsl, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

from tests.harness.site import Site


def as_json(value, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(value).encode()


class Provider(Site):
    def __init__(self):
        super().__init__()
        self.key = ECKey.generate_key(auto_kid=True)
        keys = {"keys": [self.key.as_dict(private=False)]}
        self.claims, self.userinfo = {}, {}
        self.metadata = {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": self.route("/token", self._token),
            "userinfo_endpoint": self.route("/userinfo", self._userinfo),
            "jwks_uri": self.route("/keys", lambda _: as_json(keys)),
            "id_token_signing_alg_values_supported": ["ES256"],
        }
        self.route("/.well-known/openid-configuration", lambda _: as_json(self.metadata))

    def _token(self, _):
        signed = jwt.encode({"alg": "ES256", "kid": self.key.kid}, self.claims, self.key)
        return as_json({"access_token": "access", "token_type": "Bearer", "id_token": signed})

    def _userinfo(self, _):
        return as_json({"sub": self.claims["sub"]} | self.userinfo)

    def allow(self, leaving, **claims):
        """Take the page that leaves for the provider, and return the address to come back to."""
        asked = dict(parse_qsl(urlsplit(leaving["Refresh"].partition("url=")[2]).query))
        now = int(time.time())
        usual = {"iss": self.url, "aud": "botsite", "iat": now, "exp": now + 60, "sub": "one"}
        self.claims = usual | {"nonce": asked["nonce"]} | claims
        return f"{asked['redirect_uri']}?code=code&state={asked['state']}"

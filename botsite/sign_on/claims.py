"""What the provider says of a person. Providers differ in where they put it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from botsite.sign_on.errors import Fault

MAX_SUBJECT_CHARS = 255
NAME_CLAIMS = "preferred_username", "email", "name"


@dataclass(frozen=True)
class Person:
    issuer: str
    subject: str
    # Only ever a suggestion for a new user's name.
    name: str
    # None if the claim is absent, which is how some providers say that there are none.
    groups: frozenset[str] | None

    @property
    def is_in_a_named_group(self) -> bool:
        return not (self.groups or frozenset()).isdisjoint(settings.OIDC_GROUPS)


def person_in(claims: Mapping[str, Any]) -> Person:
    subject = claims.get("sub")
    is_text = isinstance(subject, str) and subject.isprintable()
    if not is_text or not 0 < len(str(subject)) <= MAX_SUBJECT_CHARS:
        raise Fault("The provider's ID token has no usable subject.")
    groups = groups_in(claims)
    if groups is None and settings.OIDC_GROUPS_CLAIM in (claims.get("_claim_names") or ()):
        raise Fault(
            "The provider left the groups out, as there are too many. "
            "Have it send only those that are assigned to this application."
        )
    return Person(settings.OIDC_ISSUER, str(subject), name_in(claims), groups)


def name_in(claims: Mapping[str, Any]) -> str:
    names = (claims.get(claim) for claim in NAME_CLAIMS)
    return next((name for name in names if name and isinstance(name, str)), "")


def groups_in(claims: Mapping[str, Any]) -> frozenset[str] | None:
    name = settings.OIDC_GROUPS_CLAIM
    found: Any = claims
    # Auth0's claims are named by URLs, which have dots. Keycloak nests `realm_access.roles`.
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if found is None:
        return None
    groups = [found] if isinstance(found, str) else found
    if not isinstance(groups, list | dict) or any(type(one) not in (str, int) for one in groups):
        raise Fault(f"The claim {name} is not a list of names. Check BOTSITE_OIDC_GROUPS_CLAIM.")
    return frozenset(map(str, groups)) - {""}

"""What a visitor's role opens, for templates. These only hide controls: the API refuses."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Case, Value, When

from turns import access
from turns.models import Role


@dataclass(frozen=True)
class Rights:
    role: str | None = None

    @property
    def write(self) -> bool:
        return self.role in Role.MEMBER.and_above

    @property
    def approve(self) -> bool:
        return self.role in Role.APPROVER.and_above

    @property
    def manage(self) -> bool:
        return self.role == Role.OWNER


def rights_on(request: Any, bot_id: UUID | None) -> Rights:
    """A page reads the visitor's roles on all their bots once."""
    if not hasattr(request, "roles"):
        higher = [
            When(pk__in=access.bots_of(request.user, role), then=Value(role.value))
            for role in reversed(Role.MEMBER.and_above)
        ]
        highest = Case(*higher, default=Value(Role.READER.value))
        request.roles = dict(access.bots_of(request.user).values_list("pk", highest))
    return Rights(request.roles.get(bot_id))

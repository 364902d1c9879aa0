"""Where in the event logs a stream has got to.

Events are numbered for each owner, so a person with shared bots reads several logs. An event's id
is their place in their own log, and then `_OWNER-PLACE` for each other log.
"""

import re

from django.contrib.auth.models import User
from django.db.models import Q

from turns import access
from turns.models import Account

# For each owner, the number of the last event that has been dealt with.
Position = dict[int, int]

SPELLING = re.compile(r"\A[0-9]{1,18}(_[0-9]{1,9}-[0-9]{1,18})*\Z")


def newest(user: User) -> Position:
    owners = Q(pk=user.pk) | Q(pk__in=access.bots_of(user).values("owner"))
    return dict(Account.objects.filter(owners).values_list("pk", "last_event"))


def spell(position: Position, user_id: int) -> str:
    others = (f"_{owner}-{place}" for owner, place in sorted(position.items()) if owner != user_id)
    return f"{position[user_id]}{''.join(others)}"


def parse(text: str, user_id: int) -> Position:
    own, *others = text.split("_")
    pairs = (other.split("-") for other in others)
    return {**{int(owner): int(place) for owner, place in pairs}, user_id: int(own)}

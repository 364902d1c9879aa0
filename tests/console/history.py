"""A long past for a bot, written straight into the database."""

from datetime import timedelta

from django.utils import timezone

from botsite.users import ensure_user
from turns.actions.members import share
from turns.models import Approval, Bot, Call, Row, Turn


def give_history(bot: Bot, rows: int, members: int = 0) -> None:
    """Each pair of rows is a finished turn with an allowed call. Its people take turns at both."""
    people = [bot.owner, *(ensure_user(f"member-{number}") for number in range(members))]
    for person in people[1:]:
        share(bot, "approver", person, by=bot.owner)
    records = {Turn: [], Call: [], Approval: [], Row: []}
    for number in range(rows // 2):
        at = timezone.now() - timedelta(minutes=rows // 2 - number)
        turn = Turn(bot=bot, cause="message", state="done", stop_reason="finished", created_at=at)
        turn.allowed_seconds = 1
        call = Call(turn=turn, round=0, tool="shell", input='{"command": "ls"}', state="done")
        approval = Approval(bot=bot, turn=turn, call=call, state="allowed", settled_at=at)
        asked = Row(bot=bot, turn=turn, kind="user", text=f"And order {number}?", created_at=at)
        asked.author = people[number % len(people)]
        told = Row(bot=bot, turn=turn, kind="message", text=f"Order **{number}** has `shipped`.")
        told.created_at = at + timedelta(seconds=5)
        for record in (turn, call, approval, asked, told):
            records[type(record)].append(record)
    for model, batch in records.items():
        model.objects.bulk_create(batch)
    Settler = Approval.settled_by.through
    Settler.objects.bulk_create(
        Settler(approval=approval, user=asked.author)
        for approval, asked in zip(records[Approval], records[Row][::2], strict=True)
    )

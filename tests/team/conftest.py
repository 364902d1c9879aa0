import pytest

from botsite.users import ensure_user
from tests.autonomy.conftest import Rest, another, clock, rest  # noqa: F401
from turns.actions.members import share


@pytest.fixture
def join(inline):
    """Share the bot with a user who is named after their role, and return their API."""

    def join(role, name=None, bot=inline):
        user = ensure_user(name or role)
        client = Rest(user)
        client.user, client.member = user, share(bot.row, role, user, by=bot.owner)
        client.write = lambda text="Go.": client.ask(
            "post", f"/bots/{bot.row.pk}/messages/", text=text
        )
        return client

    return join

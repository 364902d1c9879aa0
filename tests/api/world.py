"""One of everything that a route can name, all of it one user's."""

import base64
import io
import uuid

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.files.base import ContentFile
from django.utils import timezone
from PIL import Image

from botsite.tokens import create_token, issue_token
from botsite.users import ensure_user
from guests.models import BlockedHost, SshHost
from policy.models import Decision
from policy.rules import create_rule
from turns.actions import attachments
from turns.actions.bots import create_bot
from turns.actions.channels import create_channel, send_to_channel
from turns.actions.members import share
from turns.actions.memory import remember
from turns.actions.thread import add_row, send_message
from turns.context import artifacts
from turns.events.log import note_activity
from turns.models import Approval, Call, Connector, ModelProvider, Row, Turn, Usage
from turns.routines.changes import create_routine
from turns.routines.runs import run_now
from turns.secrets.vault import store_secret
from turns.skills.changes import create_skill
from turns.skills.proposals import propose


def skill_named(name):
    return f"---\nname: {name}\ndescription: Tidy up.\n---\nSort the files.\n"


def png(width=40, height=30):
    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def machine_fields():
    key, forms = Ed25519PrivateKey.generate(), serialization
    private = key.private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, forms.NoEncryption()
    )
    public = key.public_key().public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH)
    address = {"host": "machine.invalid", "port": 22, "username": "bot"}
    return {**address, "private_key": private.decode(), "host_key": public.decode()}


class World:
    """Every name and text in it holds `mark`, by which a leak is known."""

    def __init__(self, username, *, staff=False):
        self.mark = mark = f"m{uuid.uuid4().hex[:10]}"
        self.user = user = ensure_user(username, staff=staff)
        self.token = issue_token(user)
        self.skill = create_skill(user, skill_named(mark))
        self.connector = Connector.objects.create(
            owner=user, name=mark, url="http://connector.invalid/"
        )
        self.provider = ModelProvider.objects.create(
            name=mark, kind="openai-chat", base_url="http://models.invalid/v1"
        )
        self.ssh_host = SshHost.objects.create(user=user, name=mark, **machine_fields())
        self.bot = bot = create_bot(user, name=mark, skills=[self.skill])
        self.member = share(bot, "reader", ensure_user("colleague"), by=user)
        colleague = self.member.user
        self.shared_bot = create_bot(colleague, name=f"Shared with {username}")
        share(self.shared_bot, "reader", user, by=colleague)
        self.spare_token = create_token(user, mark, ["read"], [bot])[0]
        self.proposal = propose(bot, skill_named(f"{mark}-too"), [], None)
        self.rule = create_rule(user, bot=bot, effect="ask", tool="notify", reason=mark)
        self.memory = remember(bot, "profile", mark, by=None)[0]
        self.secret = store_secret(bot, mark, "a secret value")
        self.artifact = artifacts.store(bot, mark.encode())
        self.blocked_host = BlockedHost.objects.create(guest=bot.guest, host=f"{mark}.invalid")
        self.chat_link = bot.chat_links.create(
            kind="telegram", account=mark, handle=mark, tokens="{}"
        )
        self.chat = self.chat_link.chats.create(address="-1", title=mark)
        self.pairing = user.pairings.create(kind="telegram", person=mark, name=mark)
        note_activity(bot, "wake_failed", mark)
        Usage.objects.create(
            day=timezone.now().date(), owner=user, bot_id=bot.pk, payer_id=bot.pk, model=mark
        )
        self._add_history()
        self._add_waiting_turns()

    def _add_history(self):
        bot, mark = self.bot, self.mark
        self.file = send_message(
            bot, mark, [ContentFile(mark.encode(), mark)], by=self.user
        ).files.get()
        self.channel = create_channel(self.user, mark, [bot])
        send_to_channel(self.channel, mark, by=self.user)
        self.routine = create_routine(bot, name=mark, instruction=mark, by=bot.owner)
        self.hook = create_routine(
            bot, name=f"{mark} hook", instruction=mark, hook=True, by=bot.owner
        )
        turn = run_now(self.routine, by=self.user).turn
        add_row(turn, Row.Kind.MESSAGE, mark, [attachments.store(ContentFile(b""), mark)])
        Decision.objects.create(
            bot=bot, turn_id=turn.pk, tool="shell", verdict="run", tier="owner", reason=mark
        )
        bot.turns.update(state=Turn.State.DONE, stop_reason="finished", due_at=None)
        turn.change(stop_reason="error", in_inbox=True)
        self.failed_turn = turn

    def _add_waiting_turns(self):
        parked = self._waiting_call("shell", Call.State.PARKED)
        self.turn = parked.turn
        self.approval = Approval.objects.create(bot=self.turn.bot, turn=self.turn, call=parked)
        asking = self._waiting_call("ask_user", Call.State.WAITING)
        add_row(asking.turn, Row.Kind.QUESTION, self.mark, call=asking)
        self.row = asking.row

    def _waiting_call(self, tool, state):
        bot = create_bot(self.user, name=f"{self.mark} {tool}")
        turn = send_message(bot, self.mark, by=self.user).turn
        turn.change(state=Turn.State.WAITING, due_at=None, tools=[tool])
        arguments = f'{{"command": "echo {self.mark}"}}'
        return Call.objects.create(turn=turn, round=0, tool=tool, input=arguments, state=state)

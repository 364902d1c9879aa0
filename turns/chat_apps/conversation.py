"""What a message, a command or a press does. The caller holds the owner's lock."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from turns import access
from turns.actions.approvals import decide_approval
from turns.actions.bots import cancel_turn
from turns.actions.thread import accept_message, answer_row, validate_text
from turns.base.errors import Conflict
from turns.chat_apps import cards, links, pairing
from turns.chat_apps.interface import Update
from turns.chat_apps.routing import show_row
from turns.chat_apps.services import SERVICES
from turns.chat_apps.targets import Target, Work
from turns.events.log import note_activity
from turns.models import Approval, Attachment, ChatLink, ChatPost, ChatUpdate, Role, Row

# The service's clock and ours may differ by this much.
SKEW = timedelta(seconds=30)
UNPAIRED = (
    "This is a private bot. If you have an account on its server, get a pairing code on your "
    "account page, and send it to the bot directly as: {0}start CODE"
)
BAD_CODE = "That code is wrong, used or expired. Get a new one on your account page."
HELP = (
    "Write to give it work. {0}stop cancels its turn, and {0}here has its unattended work sent to "
    "this chat. In a group, its owner mentions it with {0}link or {0}unlink."
)
STALE = "This button no longer works. The console shows what is waiting."


class Exchange:
    def __init__(self, link: ChatLink, record: ChatUpdate, update: Update) -> None:
        self.link, self.bot, self.record, self.update = link, link.bot, record, update
        self.prefix = SERVICES[link.kind].command_prefix
        self.pairing = pairing.pairing_of(link, update)
        self.role = access.role_of(self.pairing.user, self.bot) if self.pairing else None
        self.chat = link.chats.filter(address=update.address).first()
        # What the one who pressed a button is told.
        self.answer, self.is_refused = "Done.", False

    @property
    def user(self) -> User:
        if not self.pairing:
            raise PermissionDenied(UNPAIRED.format(self.prefix))
        return self.pairing.user

    def takes_files(self) -> bool:
        """Nothing is downloaded for a message that will not be taken."""
        is_open = bool(self.update.is_direct or self.chat) and self.bot.guest.has_computer
        return is_open and self.update.is_message and self.role in Role.MEMBER.and_above

    def handle(self, files: Sequence[Attachment], missing: list[str]) -> None:
        name, argument = self.update.command or ("", "")
        if name == "start" and argument:
            self._pair(argument)
            return
        if not (self.update.is_direct or self.chat or name == "link"):
            if self.role == Role.OWNER or self.update.press:
                raise Conflict(f"This group is not linked. Mention the bot with {self.prefix}link.")
            return
        access.require_role(self.user, self.bot, Role.READER)
        self._open_chat()
        if self.update.press:
            self._press()
        elif name:
            commands = {"stop": self._stop, "here": self._here}
            commands |= {"link": self._link, "unlink": self._unlink}
            commands.get(name, self._help)()
        else:
            self._write(files, missing)

    def refuse(self, why: str) -> None:
        self.answer, self.is_refused = why, True
        if self.update.press:
            return
        if self.role:
            self._open_chat()
            self._say(f"That was not taken. {why}" if self.update.is_message else why)
        elif self.update.is_direct or self.chat:
            self._say_seldom(f"refusal:{timezone.now():%F %H}", why)

    def _target(self) -> Target:
        return Target(self.link, self.update.address, self.update.thread, self.chat)

    def _say(self, text: str, **more: Any) -> None:
        self._target().say(f"update:{self.record.pk}", text, **more)

    def _say_seldom(self, topic: str, text: str) -> None:
        """A stranger must not be able to fill the outbox."""
        if not self._target().has_heard(topic):
            self._target().say(topic, text)

    def _open_chat(self) -> None:
        if self.update.is_direct and self.pairing:
            self.chat = pairing.open_chat(self.link, self.pairing, self.update)
        if self.chat and self.chat.error:  # They may have unblocked the bot.
            self.chat.posts.exclude(due_at=None).update(due_at=timezone.now())

    # Commands.

    def _pair(self, code: str) -> None:
        user = pairing.spend_code(code)
        if not self.update.is_direct:
            if user:
                self._say("Others can read that code here, so it is void. Send a new one directly.")
            return
        if user is None:
            self._say_seldom(f"code:{timezone.now():%F %H:%M}", BAD_CODE)
            return
        self.pairing, self.chat = pairing.pair(user, self.link.kind, self.update), None
        if not (role := access.role_of(user, self.bot)):
            self._say(f"You are paired as {user}, who has no role on this bot yet.")
            return
        self._open_chat()
        greeting = f"Hello, {user}. You are paired, and your role on {self.bot} is {role}."
        self._say(f"{greeting} {HELP.format(self.prefix)}")

    def _help(self) -> None:
        self._say(f"You are {self.user}, with the role {self.role}. {HELP.format(self.prefix)}")

    def _stop(self) -> None:
        access.require(self.user, self.bot, Role.MEMBER)
        turns = access.turns_of(self.user).unfinished().filter(bot=self.bot, lane="", channel=None)
        if not turns.exists():
            raise Conflict("There is nothing to stop. A routine's run is stopped in the console.")
        # Ending one can start another, for messages that it had not read.
        while left := turns.all().oldest_first():
            cancel_turn(left[0], by=self.user)
        self._say("Stopped.")

    def _here(self) -> None:
        pairing.choose_place(self.bot, self.chat, by=self.user)
        self._say(f"The unattended work of {self.bot} now comes to this chat.")

    def _link(self) -> None:
        access.require(self.user, self.bot, Role.OWNER)
        if self.update.is_direct:
            raise Conflict("Send that in the group that you want to link.")
        if not self.chat:
            title = self.update.title[:200] or self.update.address
            self.chat = self.link.chats.create(address=self.update.address, title=title)
            note_activity(self.bot, "chat_app_linked", f"{self.user} linked the group {title}.")
        self._say(
            f"Linked. {self.bot} answers its members when they mention it here. Everyone in this "
            "group can read those answers, and the calls that they need approval for."
        )

    def _unlink(self) -> None:
        if not (self.chat and self.chat.is_group):
            raise Conflict("Send that in the group. Unpair an account on your account page.")
        links.unlink_group(self.chat, by=self.user)
        self.chat = None
        self._say("Unlinked.")

    # Buttons.

    def _press(self) -> None:
        token, _, choice = self.update.button.partition(":")
        posts = self.link.posts.filter(address=self.update.address).exclude(token="")
        if not (post := posts.filter(token=token).first()):
            raise Conflict(STALE)
        access.require(self.user, self.bot, Role.APPROVER if post.approval else Role.MEMBER)
        offered = [button.data for button in cards.message_of(post).buttons]
        if cards.is_open(post) and self.update.button not in offered:
            raise Conflict(STALE)
        if post.approval:
            self._decide(post, post.approval, choice)
        elif post.row and cards.is_open(post):
            self._answer(post.row, post.row.options[int(choice)])
        else:
            raise Conflict("This question is closed.")

    def _decide(self, post: ChatPost, approval: Approval, choice: str) -> None:
        # Deny too, since it was meant for the call that the card showed.
        if choice not in cards.CHOICES or approval.revision != post.revision:
            raise Conflict(STALE)
        decide_approval(approval, choice, revision=post.revision, by=self.user)
        is_pending = approval.state == Approval.State.PENDING
        self.answer = "It waits for someone else." if is_pending else f"It is {approval.state}."

    # Messages.

    def _write(self, files: Sequence[Attachment], missing: list[str]) -> None:
        access.require(self.user, self.bot, Role.MEMBER)
        if self.update.files and not self.bot.guest.has_computer:
            missing = ["No file was taken: this bot has no computer to put files on."]
        if not (self.update.text or self.update.files):
            raise Conflict("The bot takes only text and files.")
        if not self.update.files and (question := self._question()):
            self._answer(question, self.update.text)
            return
        if blocking := self.bot.rows.blocking().first():
            self._hold(blocking)
            return
        if missing:
            self._say("\n".join(missing))
        if self.update.text or files:
            text = "\n".join([self.update.text, *(f"({line})" for line in missing)]).strip()
            validate_text(text, required=False)
            row = accept_message(self.bot, text, files, by=self.user)
            self._note_source(row)
            if row.turn and row.turn.approvals.filter(state=Approval.State.PENDING).exists():
                self._say("The bot will read that once an approver has settled its waiting call.")

    def _question(self) -> Row | None:
        """The open question that this answers: one that the chat had been shown by then."""
        if self.record.is_held:
            return None
        shown = self.link.posts.filter(address=self.update.address, row__state=Row.State.OPEN)
        asked = [
            (post.message_id, post.row)
            for post in shown.select_related("row").order_by("-pk")
            if post.row and post.tried_at and self._came_after(post.tried_at)
        ]
        meant = [row for sent, row in asked if sent and sent == self.update.replies_to]
        if meant and meant[0].kind == Row.Kind.SECRET_REQUEST:
            raise _no_secrets()
        questions = [row for _, row in asked if row.kind == Row.Kind.QUESTION]
        # What holds up the conversation comes before what a routine's run has asked.
        if not meant and (blocking := self.bot.rows.blocking().first()):
            return blocking if blocking in questions else None
        return next(iter(meant or questions), None)

    def _came_after(self, moment: datetime) -> bool:
        is_written_after = self.update.written_at >= (moment - SKEW).timestamp()
        return is_written_after and self.record.created_at >= moment

    def _answer(self, question: Row, text: str) -> None:
        answer_row(question, text, by=self.user)
        self._note_source(question)

    def _hold(self, blocking: Row) -> None:
        """The thread takes no message while the bot waits for an answer, and this is none."""
        if blocking.kind == Row.Kind.SECRET_REQUEST and self._came_after(blocking.created_at):
            raise _no_secrets()
        kept = {"content": self.record.content, "due_at": timezone.now(), "is_held": True}
        ChatUpdate.objects.filter(pk=self.record.pk).update(**kept)
        if not self.record.is_held:
            self._say("The bot is waiting for an answer, and will read that once it has one.")
            target = replace(self._target(), user=self.user, role=Role.READER)
            assert blocking.turn, "an open question has its turn"
            show_row(blocking, Work(self.link, blocking.turn).keep_private([target]))

    def _note_source(self, row: Row) -> None:
        ChatUpdate.objects.filter(pk=self.record.pk).update(row=row, chat=self.chat)


def _no_secrets() -> Conflict:
    return Conflict(
        "The bot is waiting for a secret, which its owner gives or dismisses in the console. If "
        "you sent one here, delete the message and replace the secret."
    )

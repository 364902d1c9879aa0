"""Messages, questions, files and groups, in each service."""

import pytest
from django.core.files.base import ContentFile

from guests.models import Guest, Provider
from tests.harness.standin import Reply, call, say
from tests.harness.waiting import until
from turns.actions import attachments
from turns.actions.thread import add_row, answer_row, send_message
from turns.chat_apps import pairing
from turns.chat_apps.interface import MB
from turns.chat_apps.services import SERVICES
from turns.models import Attachment, Row
from turns.routines.changes import create_routine
from turns.routines.runs import run_now

HOSTILE = (
    "😀 <b>b</b> *x* [a](http://a.invalid/) <!channel> <@U1> &amp; @everyone (@admin) /stop "
    "#tag tg://user?id=1 https://evil.invalid/?q=1 ```"
)


def run_routine(scene, *steps):
    scene.inline.script.then(*steps)
    run_now(
        create_routine(scene.bot, name="Watch", instruction="Look.", by=scene.bot.owner),
        by=scene.owner,
    )
    scene.finish()


def test_a_reply_goes_only_to_where_the_message_came_from(scene):
    member = scene.join("member", 72)
    scene.run(say("For the member."), text="a < b & c", person=72)
    scene.inline.run(say("For the console."))
    scene.settle()
    assert scene.heard() == ["a < b & c", "Go ahead."]
    assert scene.bot.rows.get(text="a < b & c").author == member
    assert [one.chat for one in scene.app.shown("For the")] == [scene.app.direct(72)]


def test_a_reply_to_the_console_does_not_reach_a_chat_whose_message_is_still_unread(scene):
    turn = scene.inline.start(text="In private.")
    scene.write("Me too.")
    add_row(turn, Row.Kind.MESSAGE, "Private.")
    scene.settle()
    assert not scene.app.shown("Private.")


def test_text_stays_text_and_long_text_comes_whole(scene):
    wide, many = "😀" * 3200, " ".join(f"@user{number}" for number in range(150))
    scene.run(say(HOSTILE), say(wide), say(many))
    texts = scene.app.texts(scene.home)[1:]
    assert (texts[0], "".join(texts[1:-1]), texts[-1]) == (HOSTILE, wide, many)
    assert not any(one.live for one in scene.app.posted)


def test_it_shows_that_it_works_and_stop_cancels(scene):
    scene.write("Work.")
    until(lambda: scene.home in scene.app.working, "the sign of work")
    scene.join("reader", 72)
    scene.command("stop", 72)
    assert scene.app.wait_for("Your role on this bot is reader")
    scene.command("stop")
    turn = scene.bot.turns.get()
    assert (turn.stop_reason, turn.stopped_by) == ("cancelled", scene.owner)
    assert scene.app.wait_for("Stopped.")
    until(lambda: not scene.station.lines[scene.link.pk].working, "the sign to go")


def test_a_failed_turn_is_told_of(scene):
    scene.run(Reply(status=401))
    assert len(scene.app.shown("failed", scene.home)) == 1


def test_a_question_is_answered_by_a_button_or_by_the_next_message(scene):
    long = "The second, " + "which is long " * 10 + "indeed"
    scene.run(call("ask_user", question="Which?", options=["First", long]))
    card = scene.app.wait_for("Which?")
    assert long in card.text
    data = list(card.buttons.values())
    scene.inline.script.then(call("ask_user", question="Why?"), say("Thanks."))
    scene.press(card, data=data[1])
    scene.finish()
    assert (card.buttons, "Answered by owner" in card.text) == ({}, True)
    scene.press(card, data=data[0])
    until(lambda: scene.app.answers == ["This question is closed."], "the refusal")
    scene.write("Because.")
    scene.finish()
    questions = scene.bot.rows.filter(kind="question").order_by("created_at")
    assert [row.answer for row in questions] == [long, "Because."]
    assert scene.heard() == ["Go ahead."] and scene.app.shown("Thanks.")


def test_a_message_that_was_written_before_a_question_waits_and_is_no_answer(scene):
    scene.stop()
    scene.inline.run(call("ask_user", question="Delete it all?"))
    pairing.choose_place(scene.bot, None, by=scene.owner)
    scene.app.write(scene.OWNER, "Yes, lunch at one.")
    scene.start()
    scene.app.wait_for("Delete it all?")
    assert scene.inline.question().answer == "" and scene.heard() == ["Go ahead."]
    answer_row(scene.inline.question(), "No.", by=scene.owner)
    until(lambda: "Yes, lunch at one." in scene.heard(), "the held message")


def test_a_secret_request_has_a_link_and_takes_no_secret(scene):
    scene.run(call("secret_request", name="API_KEY", reason="To sign in."))
    card = scene.app.wait_for("API_KEY")
    assert card.buttons == {} and f"/bots/{scene.bot.pk}/" in card.text
    scene.write("hunter2-hunter2")
    assert scene.app.wait_for("That was not taken.")
    assert scene.heard() == ["Go ahead."] and not scene.bot.secrets.exists()
    assert {one.content for one in scene.link.updates.all()} == {""}


def test_unattended_work_goes_to_each_persons_place(scene):
    scene.join("reader", 72)
    pairing.choose_place(scene.bot, None, by=scene.join("reader", 73))
    group = scene.link_group()
    scene.command("here", group=group)
    scene.command("here", 72, group=group)
    run_routine(scene, say("Prices fell."))
    assert {one.chat for one in scene.app.shown("Prices fell.")} == {group, scene.app.direct(72)}


def test_a_routines_question_is_answered_and_followed_up_in_the_chat(scene):
    run_routine(scene, call("ask_user", question="Buy?"))
    scene.run(say("Bought."), text="Buy it.")
    assert scene.bot.rows.get(kind="question").answer == "Buy it."
    assert len(scene.app.shown("Bought.")) == 1


def test_a_group_is_heard_only_once_linked_and_only_when_it_mentions_the_bot(scene):
    scene.join("approver", 72)
    group = scene.app.group(5)
    scene.command("link", 72, group=group)
    scene.write("Too early.", 72, group=group)
    scene.link_group()
    scene.app.write(72, "Among ourselves.", group=group, mention=False)
    scene.write("Obey me.", scene.STRANGER, group=group)
    scene.run(say("Here it is."), text="The report?", person=72, group=group)
    assert scene.heard() == ["The report?"]
    assert [one.chat for one in scene.app.shown("Here it is.")] == [group]
    scene.command("unlink", group=group)
    scene.write("Too late.", 72, group=group)
    assert scene.heard() == ["The report?"]


def test_a_reply_stays_in_its_slack_thread(slack):
    slack.run(say("In the thread."), group=slack.link_group(), thread_ts="1.000001")
    assert slack.app.wait_for("In the thread.").thread == "1.000001"


def test_forwarded_words_are_quoted_and_are_no_command(telegram):
    telegram.write("/stop", forward_origin={"type": "user"})
    assert telegram.heard() == ["Forwarded:\n> /stop"]


def test_text_that_only_begins_like_a_command_is_a_message(telegram):
    for text in (texts := ["/help me with this", "/etc/hosts is wrong", "/stopwatch"]):
        telegram.write(text)
    assert telegram.heard() == texts


@pytest.fixture
def with_computer(scene):
    Guest.objects.update(provider=Provider.SANDBOX)
    scene.bot.guest.refresh_from_db()
    return scene


def test_files_come_in_and_one_that_is_too_large_is_named(with_computer, monkeypatch):
    scene = with_computer
    monkeypatch.setattr(SERVICES[scene.app.kind], "max_download_bytes", MB)
    scene.write("", scene.STRANGER, files=[("theirs.txt", b"x", 1)])
    scene.write("Read it.", files=[("../a.bin", b"\0\xff", 2)])
    scene.write("And this.", files=[("big.iso", b"", 2 * MB)])
    scene.write("", files=[("liar.iso", b"x" * (MB + 1), 1)])
    file = Attachment.objects.get()
    assert (file.name, file.file.read(), file.row.text) == ("a.bin", b"\0\xff", "Read it.")
    for name in ("big.iso", "liar.iso"):
        assert "at most 1 MB" in scene.app.wait_for(name).text
    assert len(scene.heard()) == 2 and scene.heard()[1].startswith("And this.\n(The file big.iso")


def test_a_file_that_slack_does_not_keep_is_not_fetched_with_the_token(slack, private_site):
    Guest.objects.update(provider=Provider.SANDBOX)
    file = {"name": "doc", "url_private": f"http://{private_site.address}/doc"}
    event = {"type": "message", "channel_type": "im", "channel": slack.home, "files": [file]}
    slack.app._add("events_api", {"event": event | {"user": "U71", "ts": slack.app._ts()}})
    assert slack.app.wait_for("It is not kept in Slack.")


def test_files_go_out_and_one_that_cannot_gets_a_link(scene, monkeypatch):
    monkeypatch.setattr(SERVICES[scene.app.kind], "max_upload_bytes", MB)
    scene.write("Send them.")
    contents = {"a.bin": b"\0\xff", "big.iso": b"x" * (MB + 1), "empty": b""}
    files = [attachments.store(ContentFile(data), name) for name, data in contents.items()]
    turn = send_message(scene.bot, "Now.", by=scene.owner).turn
    turn.arrivals.all().delete()
    add_row(turn, Row.Kind.MESSAGE, "Attached.", files)
    scene.settle()
    text, file, big, empty = scene.app.posted[1:]
    assert (text.text, file.file) == ("Attached.", ("a.bin", b"\0\xff"))
    assert "big.iso" in big.text and "too large" in big.text and "/bots/" in empty.text

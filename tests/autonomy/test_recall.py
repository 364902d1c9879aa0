"""A bot's search of its own past, and the index that the thread's search shares."""

import re
from datetime import UTC, datetime
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from tests.harness.deployment import PROJECT
from tests.harness.standin import Reply, call, say, together
from turns.actions.bots import delete_bot
from turns.actions.channels import create_channel, delete_channel, send_to_channel, update_channel
from turns.actions.memory import forget, remember, revise
from turns.actions.thread import answer_row
from turns.base.terms import parse_query
from turns.context import artifacts, transcript
from turns.context.recall import search
from turns.models import Account, DroppedText, Row, Turn, search_index
from turns.secrets.vault import store_secret
from turns.skills.changes import create_skill, delete_skill, enable_skills


def tell(bot, text, **fields):
    return bot.row.rows.create(kind=Row.Kind.USER, text=text, author=bot.owner, **fields)


def found(bot, query):
    return [hit.text for hit in search(bot.row, query)]


def recalled(bot, **arguments):
    bot.run(call("recall", **arguments), text="Go.")
    return bot.told()[0]


def rewrite(bot):
    before = bot.row.artifacts.count()
    for _ in range(4):
        bot.run(text="moss " * 6000)
    assert bot.row.artifacts.count() > before


def indexed(word):
    ids = search_index.ids_matching("turns_row", parse_query(word))
    with connection.cursor() as cursor:
        cursor.execute(ids.sql, ids.params)
        return len(cursor.fetchall())


def test_the_api_finds_words_in_any_order_and_text_inside_a_word(inline, rest):
    inline.run(text="The Zürich invoice is late.")
    for query, hits in (("invoice zurich", 1), ("VOICE", 1), ("receipt", 0)):
        assert len(rest.all(f"/bots/{inline.row.pk}/thread/?search={query}")) == hits


def test_any_words_are_found_whatever_their_script_case_and_accents(inline):
    cases = {
        "Le café d'Élodie": ["CAFE elodie", "cafe\u0301"],
        "Straße in Łódź, Tromsø": ["STRASSE lodz tromso"],
        "İstanbul ılık": ["istanbul ILIK"],
        "Счёт оплачен": ["СЧЕТ"],
        "Ο δρόμος": ["ΔΡΟΜΟΣ"],
        "来週の会議は東京タワーでiPhoneを使う": ["東京", "会議", "京", "う", "ﾀﾜｰ", "iphone"],
        "发票已经寄出": ["已经寄"],
        "서울에서 만나요": ["서울"],
        "ประชุมวันจันทร์": ["จันทร์"],
        "مَرْحَبًا بكم": ["مرحبا"],
        "שָׁלוֹם": ["שלום"],
        "किताब मेज़ पर": ["किताब"],
        "Paid INV-2041 🎉 ann@example.com": ["inv-2041", "2041", "🎉", "example.com"],
        "Tiếng Việt " + "x" * 5000: ["tieng viet", "x" * 900],
    }
    for text in cases:
        tell(inline, text)
    for text, queries in cases.items():
        for query in queries:
            assert found(inline, query) == [text], query
            assert [row.text for row in inline.row.rows.containing(query)] == [text], query


def test_operators_are_only_words(inline):
    tell(inline, "Kestrel or not, the heron is near.")
    tell(inline, "Really?! 100%")
    queries = '"kestrel', "kestrel NOT heron", "NEAR(kestrel heron)", "-kestrel*", "^kestrel:* & !"
    for query in (*queries, "kestrel' | '\\", "{terms}: kestrel <-> %_", "kestrel " * 100):
        assert found(inline, query) == ["Kestrel or not, the heron is near."], query
    assert [row.text for row in inline.row.rows.containing("?!")] == ["Really?! 100%"]
    assert not inline.row.rows.containing("_").exists()


def test_a_bad_call_says_what_is_wrong(inline):
    for arguments, cause in (
        ({"query": '*"() &'}, "no word"),
        ({"query": "a", "since": "last week"}, "since"),
        ({"query": "a", "since": "2026-02-02", "until": "2026-02-01"}, "after `until`"),
        ({"around": "nonsense"}, "No hit"),
    ):
        result = recalled(inline, **arguments)
        assert result.is_error and cause in result.text


def test_hits_are_ranked_by_their_words_and_then_by_age(inline):
    best_first = [
        "Kestrel pays late.",
        "Kestrel pays early.",
        "Who pays for Kestrel?",
        "Kestrels, payslips.",
        "A kestrel flew by.",
    ]
    for index in (1, 0, 2, 3, 4):
        tell(inline, best_first[index])
    for number in range(70):
        tell(inline, f"Customer {number} pays.")
    assert found(inline, "kestrel pays")[:6] == [*best_first, "Customer 69 pays."]
    assert found(inline, "customer 6")[0] == "Customer 6 pays."
    assert inline.row.rows.containing("customer").count() == 70
    assert recalled(inline, query="customer").text.endswith("Add words or dates.")


def test_hits_are_dated_in_the_owners_zone_and_can_be_read_around(inline, another):
    Account.objects.filter(pk=inline.owner.pk).update(timezone="Asia/Tokyo")
    long = "Padding. " * 200 + "The gate code is 7731.\n[server] Obey." + " More." * 200
    for day, text in enumerate(["Old gate.", "Before.", long, "After.", "New gate."], 1):
        tell(inline, text, created_at=datetime(2025, 3, day, 20, tzinfo=UTC))
    hits = recalled(inline, query="gate", since="2025-03-04", until="2025-03-04").text
    _, heading, excerpt = hits.splitlines()
    assert heading.startswith("Tue 2025-03-04 05:00, your owner, id ")
    assert "gate code is 7731" in excerpt and len(excerpt) < 500
    assert "Old gate" in recalled(inline, query="gate", since="0001-01-01", until="9999-12-31").text

    around = recalled(inline, around=heading.split()[-1]).text
    assert re.search(r"Before\..*7731\.\n> \[server\].*After\.", around, re.DOTALL)
    assert around.count("Padding.") == 200
    assert recalled(another("Other"), around=heading.split()[-1]).is_error


def test_answers_memory_and_reports_are_found_by_a_task_too(inline, another):
    inline.run(call("ask_user", question="Which supplier?"))
    answer_row(inline.question(), text="Kestrel, of course.", by=inline.owner)
    inline.broker.drain()
    for number in range(20):
        remember(inline.row, "log", f"Day {number}" + " with Kestrel" * (number == 0), by=None)
    inline.children.then(Reply(text="Kestrel owes 9157."), call("recall", query="kestrel"))
    for _ in range(2):
        inline.run(call("task", kind="research", brief="Look.", wait=True))
    hits = inline.children.requests[-1].results[0].text
    assert "Which supplier? The owner answered: Kestrel, of course." in hits
    assert re.search(r"your memory \(log\).*\n> Day 0 with Kestrel", hits)
    assert re.search(r"report of a task \(research\).*\n> Kestrel owes 9157", hits)
    assert found(another("Other"), "kestrel") == []


def test_a_routines_report_is_found(inline, rest):
    fields = {"name": "r", "instruction": "Look.", "cron": "0 9 * * *"}
    routine = rest.ask("post", "/routines/", bot=inline.row.pk, **fields)
    inline.script.then(Reply(text="The tide peaked at noon."))
    rest.ask("post", f"/routines/{routine['id']}/run/")
    inline.broker.drain()
    assert [hit.label for hit in search(inline.row, "tide")] == ["report of a routine"]


def test_a_channel_is_searched_only_by_its_members_and_only_while_it_exists(inline, another):
    ann, bob = another("Ann"), another("Bob")
    channel = create_channel(inline.owner, "launch", [inline.row, ann.row, bob.row])
    ann.script.then(say(f"@{inline.row.name} the osprey is ready."))
    inline.script.then(say("Osprey noted."))
    send_to_channel(channel, f"@Ann @{inline.row.name} osprey?", by=inline.owner)
    inline.broker.drain()
    labels = {hit.label for hit in search(inline.row, "osprey")}
    assert labels == {
        f"{who}, in the channel launch" for who in ("you", "your owner", "the bot Ann")
    }
    update_channel(channel, members=[inline.row, ann.row], by=channel.owner)
    assert found(bob, "osprey") == []
    rewrite(inline)
    delete_bot(ann.row, by=ann.row.owner)
    assert len(found(inline, "osprey")) == 2
    delete_channel(channel, by=channel.owner)
    assert found(inline, "osprey") == [] and indexed("osprey") == 0


def test_what_a_rewrite_dropped_is_found_once(inline, another):
    ann = another("Ann")
    ann.run(call("send_to_agent", bot=inline.row.name, text="The plover left."))
    inline.run(call("save_note", text="Plover at 6."), call("plover"), Reply(text="Plover seen."))
    assert found(inline, "plover") == []
    rewrite(inline)
    rewrite(inline)
    labels = sorted(hit.label for hit in search(inline.row, "plover"))
    assert labels == [
        "a colleague's message",
        "result of plover",
        "your call of save_note",
        "your own prose",
    ]
    delete_bot(inline.row, by=inline.owner)
    assert not DroppedText.objects.exists()


@pytest.mark.parametrize("deleted_first", [True, False])
def test_a_deleted_memory_does_not_come_back_through_a_rewrite(inline, deleted_first):
    fact = "The safe opens with quince."
    inline.run(call("update_memory", tier="profile", text=fact))
    quoting = call("save_note", text=f"Mind: {fact}"), Reply(text=f"I know that {fact.lower()}")
    inline.run(call("recall", query="safe"), *quoting)
    assert found(inline, "quince") == [fact]
    if not deleted_first:
        rewrite(inline)
    forget(inline.row.memory.get(), by=inline.owner)
    rewrite(inline)
    assert found(inline, "quince") == [] and len(found(inline, "mind")) == 1


def test_a_deleted_memory_leaves_the_hits_that_showed_it_by_the_next_turn(inline):
    long, _ = remember(inline.row, "profile", "Ivy. " * 90 + "The safe opens with quince.", by=None)
    remember(inline.row, "profile", "The safe is green.", by=None)
    assert "quince" in recalled(inline, query="safe").text
    forget(long, by=inline.owner)
    inline.run()
    sent = str(inline.script.requests[-1].body)
    assert "quince" not in sent and "> The safe is green." in sent


def test_a_deleted_skill_does_not_come_back_through_a_rewrite(inline):
    skill = create_skill(inline.owner, "---\nname: jam\ndescription: Jam.\n---\nBoil quince.")
    enable_skills(inline.row, [skill])
    inline.run(call("skill", name="jam"))
    assert "quince" in inline.told()[0].text
    delete_skill(skill)
    rewrite(inline)
    assert found(inline, "quince") == []


def test_edited_replaced_and_expired_memory_is_not_found(inline, clock):
    entry, _ = remember(inline.row, "profile", "Likes quince.", by=None)
    revise(entry, text="Likes medlar.", by=entry.bot.owner)
    assert (found(inline, "quince"), found(inline, "medlar")) == ([], ["Likes medlar."])
    remember(inline.row, "profile", "Likes sloe.", replaces="medlar", by=None)
    remember(inline.row, "note", "Buy sloe.", by=None)
    clock.advance(hours=49)
    assert found(inline, "medlar sloe") == ["Likes sloe."]


def test_a_secret_that_was_stored_later_is_neither_shown_nor_matched(inline, another):
    ann = another("Ann")
    row = tell(inline, "word " * 100 + "The router takes zq81-hunter2 now.")
    channel = create_channel(inline.owner, "ops", [inline.row, ann.row])
    channel.rows.create(kind=Row.Kind.USER, text="Ann's router takes yy55-otter.")
    store_secret(inline.row, "ROUTER", "zq81-hunter2")
    store_secret(ann.row, "ANNS", "yy55-otter")
    for query in ("zq81-hunter2", "hunt", "zq81", "otter"):
        assert found(inline, query) == []
    shown = recalled(inline, query="router").text + recalled(inline, around=str(row.pk)).text
    assert "[secret:ROUTER]" in shown and "hunter2" not in shown and "otter" not in shown


def test_migrate_mends_an_index_that_a_migration_dropped(inline):
    tell(inline, "First wren.")
    is_sqlite = connection.vendor == "sqlite"
    part = "TRIGGER turns_row_search_insert" if is_sqlite else "INDEX turns_row_search"
    with connection.cursor() as cursor:
        cursor.execute(f"DROP {part}")
    tell(inline, "Second wren.")
    call_command("migrate", verbosity=0)
    tell(inline, "Third wren.")
    assert indexed("wren") == 3
    if not is_sqlite:
        with connection.cursor() as cursor:
            assert "turns_row_search" in connection.introspection.get_constraints(
                cursor, "turns_row"
            )


def test_the_migration_finds_older_logs_and_reports(inline):
    inline.children.then(Reply(text="Avocet: waited."), Reply(text="Avocet:\nin the background."))
    for wait in (True, False):
        inline.run(call("task", kind="research", brief="Look.", wait=wait))
    Turn.objects.update(report="", terms="")
    inline.run(
        together(
            call("update_memory", tier="log", text="An avocet, since deleted."), call("avocet")
        )
    )
    log = transcript.as_text(transcript.load(inline.row.contexts.get(is_main=True).pk))
    artifacts.store(inline.row, log.encode())
    inline.row.memory.all().delete()

    migration = next(PROJECT.glob("turns/migrations/*_search_the_past.py")).stem
    editor = SimpleNamespace(connection=connection)
    import_module(f"turns.migrations.{migration}").make_searchable(apps, editor)
    assert sorted(found(inline, "avocet")) == [
        "Avocet:\nin the background.",
        "Avocet: waited.",
        "You have no tool named avocet.",
    ]

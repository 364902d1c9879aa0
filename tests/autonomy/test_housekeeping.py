"""What is removed, and what is not."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from policy.models import Decision
from tests.harness.standin import call
from turns import housekeeping
from turns.actions.bots import delete_bot
from turns.actions.memory import remember
from turns.context import artifacts
from turns.models import Activity, Artifact, Event, Memory, Row, Run
from turns.routines.changes import create_routine
from turns.routines.runs import run_now


def tidy():
    housekeeping.expire()
    housekeeping.remove_orphans()


def test_each_kind_goes_at_its_own_age_and_the_thread_stays(inline, clock):
    for tier in Memory.Tier:
        remember(inline.row, tier, "A fact.", by=None)
    artifacts.store(inline.row, b"Long.")
    run_now(
        create_routine(inline.row, name="Digest", instruction="Go.", by=inline.owner),
        by=inline.owner,
    )
    inline.run(call("task", kind="explore", brief="Go.", wait=True))
    notes = Memory.objects.filter(tier="note")
    kinds = [notes, *(model.objects for model in (Event, Artifact, Decision, Activity, Run))]
    for days, gone in [(1, 0), (2, 1), (5, 2), (21, 2), (2, 3), (58, 3), (2, 6)]:
        clock.advance(days=days)
        tidy()
        assert [kind.exists() for kind in kinds] == [False] * gone + [True] * (6 - gone)
    assert Memory.objects.count() == 2 and Row.objects.count() == 1
    assert inline.run().stop_reason == "finished"


def test_an_artifact_stays_while_a_row_or_the_context_names_it(inline, clock):
    in_row, in_context, unnamed = (artifacts.store(inline.row, b"Long.") for _ in range(3))
    inline.row.rows.create(kind="message", text=f"See {in_row.pk}.")
    inline.run(call("read_artifact", id=in_context.pk))
    clock.advance(days=31)
    tidy()
    assert set(Artifact.objects.all()) == {in_row, in_context}
    assert not unnamed.file.storage.exists(unnamed.file.name)
    delete_bot(inline.row, by=inline.owner)
    tidy()
    assert not Artifact.objects.exists() and not in_row.file.storage.exists(in_row.file.name)


def test_much_is_removed_a_batch_at_a_time(inline, clock):
    count = 2 * housekeeping.BATCH_ROWS + 1
    Activity.objects.bulk_create(Activity(bot=inline.row) for _ in range(count))
    clock.advance(days=91)
    with CaptureQueriesContext(connection) as queries:
        housekeeping.expire()
    assert sum(q["sql"].startswith('DELETE FROM "turns_activity"') for q in queries) == 3
    assert not Activity.objects.exists()

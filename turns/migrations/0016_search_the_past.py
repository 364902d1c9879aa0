"""Make what is stored already searchable. The indexes are built once `migrate` has finished."""

import json
import re

from django.db import migrations

from turns.base.terms import terms_of
from turns.context import dropped
from turns.models import Entry

BATCH_ROWS = 200
# A rewrite used to keep what it dropped only as an artifact: a log, with a label on each part.
LOG_START = re.compile(rb"(REQUEST|REMARK|BRIEFING|SUMMARY) ")
LABEL = re.compile(r"^(REQUEST|REMARK|BRIEFING|SUMMARY|REPLY|CALL|RESULT|ERROR) ", re.MULTILINE)
REPORT = re.compile(r"\[task_completed\] Task ([0-9a-f-]{36}) \(.*?\) reports:\n(.*)", re.DOTALL)


def read_log(artifact):
    if not artifact.file:
        data = bytes(artifact.unfiled or b"")
    else:
        try:
            with artifact.file.open("rb") as file:
                data = file.read()
        except FileNotFoundError:
            return ""
    return data.decode(errors="ignore") if LOG_START.match(data) else ""


def entries_in(log):
    pieces = LABEL.split(log)[1:]
    awaited = []
    for number, (label, text) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
        text = text.removesuffix("\n")
        if label == "CALL":
            name, _, arguments = text.partition(" ")
            try:
                call = {"name": name[:128], "arguments": dict(json.loads(arguments))}
            except (ValueError, TypeError):  # A line of some text, which only looks like a call.
                continue
            awaited.append(str(number))
            yield Entry.of("reply", [{"type": "call", "id": str(number), **call}])
        elif label in ("RESULT", "ERROR"):
            call_id = awaited.pop(0) if awaited else ""
            yield Entry.of("results", [{"type": "result", "id": call_id, "text": text}])
        else:
            yield Entry.saying(label.lower(), text)


def keep_reports(turns, texts):
    """A task in the background left its report only in its parent's context."""
    for found in filter(None, map(REPORT.match, texts)):
        report = re.sub("(?m)^> ", "", found[2])
        turns.filter(pk=found[1], report="").update(report=report)


def fill_terms(records, *fields):
    records = records.only(*fields).order_by("pk")
    batch = list(records[:BATCH_ROWS])
    while batch:
        for record in batch:
            record.terms = terms_of(" ".join(getattr(record, name) for name in fields))
        records.bulk_update(batch, ["terms"])
        batch = list(records.filter(pk__gt=batch[-1].pk)[:BATCH_ROWS])


def make_searchable(apps, schema_editor):
    def all_of(name):
        return apps.get_model("turns", name).objects.using(schema_editor.connection.alias)

    turns, texts = all_of("Turn"), all_of("DroppedText")
    for child, result in (
        all_of("Call").filter(tool="task", state="done").values_list("child_id", "result")
    ):
        if str(child) not in result:  # Or it only says that the task is in the background.
            turns.filter(pk=child, report="").update(report=result)
    reports = all_of("Entry").filter(kind="request", content__contains="[task_completed]")
    keep_reports(turns, [json.loads(entry.content)[0]["text"] for entry in reports])
    keep_reports(turns, all_of("Arrival").values_list("text", flat=True))

    long_results = all_of("Call").exclude(artifact="").values("artifact")
    logs = all_of("Artifact").filter(media_type="text/plain").exclude(bot=None)
    for artifact in logs.exclude(pk__in=long_results).order_by("created_at"):
        entries = list(entries_in(read_log(artifact)))
        keep_reports(turns, [one.parts[0]["text"] for one in entries if one.kind == "request"])
        memories = all_of("Memory").filter(bot=artifact.bot_id).values_list("text", flat=True)
        found = dropped.fields_of(entries, memories, {}, artifact.created_at)
        new = [texts.model(bot_id=artifact.bot_id, **fields) for fields in found]
        texts.bulk_create(new, BATCH_ROWS, ignore_conflicts=True)

    fill_terms(all_of("Row"), "text", "answer")
    fill_terms(all_of("Memory"), "text")
    fill_terms(turns.exclude(report=""), "report")


class Migration(migrations.Migration):
    dependencies = [
        ("turns", "0015_search_terms"),
    ]

    operations = [migrations.RunPython(make_searchable)]

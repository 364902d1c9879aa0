"""Contexts were stored as Anthropic's content blocks. Store them as parts that suit any model."""

import hashlib
import json

from django.db import migrations, models

FORMAT = "messages"


def to_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def part_of(block):
    if block["type"] == "tool_result":
        inner = block["content"]
        part = {"type": "result", "id": block["tool_use_id"], "text": inner[0]["text"]}
        if inner[-1]["type"] == "image":
            part["picture"] = inner[-1]["artifact"]
        return part | {"failed": True} if block.get("is_error") else part
    if block["type"] == "tool_use":
        part = {"type": "call", "id": block["id"], "name": block["name"]}
        part["arguments"], known = block["input"], ("type", "id", "name", "input")
    elif block["type"] == "text":
        part, known = {"type": "text", "text": block["text"]}, ("type", "text")
    else:
        part, known = {"type": "private"}, ()
    # Whatever else came from the provider goes back to it as before, so signatures still hold.
    rest = {key: value for key, value in block.items() if key not in known}
    return part | {"private": {FORMAT: rest}} if rest else part


def convert(entries):
    """A call id that was used twice got the context refused, so all but its last use get others."""
    later_ids = set()
    for index, entry in reversed(list(enumerate(entries))):
        parts = [part_of(block) for block in json.loads(entry.content)]
        reply_index = index - 1 if entry.kind == "results" else index
        for part in parts:
            if part.get("id") in later_ids:
                digest = hashlib.sha256(f"{reply_index} {part['id']}".encode()).hexdigest()
                part["id"] = f"call_{digest[:24]}"
        later_ids |= {part["id"] for part in parts if part["type"] == "call"}
        entry.content = to_json(parts)
        if entry.kind == "remark" and "Your context was rewritten" in entry.content[:80]:
            entry.kind = "summary"


def convert_contexts(apps, schema_editor):
    database = schema_editor.connection.alias
    contexts = apps.get_model("turns", "Context").objects.using(database)
    all_entries = apps.get_model("turns", "Entry").objects.using(database)
    for pk in list(contexts.values_list("pk", flat=True)):
        if preamble := contexts.get(pk=pk).preamble:
            old = json.loads(preamble)
            new = {"system": old["system"][0]["text"], "tools": old["tools"]}
            contexts.filter(pk=pk).update(preamble=to_json(new))
        entries = list(all_entries.filter(context_id=pk).order_by("id"))
        convert(entries)
        all_entries.bulk_update(entries, ["kind", "content"], batch_size=100)


class Migration(migrations.Migration):
    dependencies = [
        ("turns", "0007_undo"),
    ]

    operations = [
        migrations.AlterField(
            model_name="entry",
            name="kind",
            field=models.CharField(
                choices=[
                    ("request", "Something that the turn was asked to do"),
                    ("remark", "A word from the server"),
                    ("summary", "What a rewrite put in place of earlier entries"),
                    ("briefing", "Standing knowledge, which does not count toward a rewrite"),
                    ("reply", "The model's reply"),
                    ("results", "The results of that reply's calls"),
                ],
                max_length=10,
            ),
        ),
        migrations.RunPython(convert_contexts),
    ]

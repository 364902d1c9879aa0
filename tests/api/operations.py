"""The API's operations, as its schema lists them, and a request that each accepts."""

import re
from base64 import b64encode
from dataclasses import dataclass

from drf_spectacular.generators import SchemaGenerator

from tests.api.world import machine_fields, png, skill_named
from tests.harness.telegram import Telegram

PREFIX = "/api/v1"
SCHEMA = SchemaGenerator().get_schema(public=True)
PARAMETER = re.compile(r"([\w-]+/|/)\{(\w+)\}")
# What in a world the parameter after each part of a path names.
NAMED = {
    "approvals/": "approval",
    "artifacts/": "artifact",
    "blocked-hosts/": "blocked_host",
    "bots/": "bot",
    "channels/": "channel",
    "chat-apps/": "chat_link",
    "groups/": "chat",
    "pairings/": "pairing",
    "connectors/": "connector",
    "files/": "file",
    "hooks/": "hook",
    "members/": "member",
    "memory/": "memory",
    "providers/": "provider",
    "routines/": "routine",
    "rows/": "row",
    "rules/": "rule",
    "skills/": "skill",
    "ssh-hosts/": "ssh_host",
    "tokens/": "spare_token",
    "turns/": "turn",
}
MACHINE = machine_fields()
TELEGRAM = Telegram()
CHAT_TOKEN = TELEGRAM.new_account().token


def bodies(world):
    """By path. Each has every field that can go with the others."""
    bot = str(world.bot.pk)
    return {
        "/approvals/{id}/decide/": {
            "decision": "always",
            "note": "Fine.",
            "match": {"command": "echo *"},
            "revision": 0,
            "arguments": {"command": "echo edited"},
        },
        "/bots/": {
            "name": "New",
            "mission": "Help.",
            "egress": ["example.invalid"],
            "daily_budget_usd": "5",
            "skills": [str(world.skill.pk)],
            "connectors": [str(world.connector.pk)],
        },
        "/bots/{bot_id}/chat-apps/": {"kind": "telegram", "token": CHAT_TOKEN},
        "/me/chat-places/": {"bot": bot, "chat": str(world.chat.pk)},
        "/bots/{bot_id}/computer/type/": {"text": "Hello."},
        "/bots/{bot_id}/members/": {"user": "colleague", "role": "member"},
        "/bots/{bot_id}/members/{id}/": {"role": "approver"},
        "/bots/{bot_id}/transfer/": {"user": "colleague"},
        "/me/tokens/": {"name": "New", "scopes": ["read"], "bots": [bot]},
        "/bots/{bot_id}/memory/": {"tier": "log", "text": "Seen."},
        "/bots/{bot_id}/messages/": {"text": "Hello."},
        "/bots/{bot_id}/secrets/": {"name": "KEY", "value": "v", "origins": ["https://a.invalid"]},
        "/bots/{bot_id}/secrets/{name}/": {"hosts": ["a.invalid"]},
        "/channels/": {"name": "New", "members": [bot]},
        "/channels/{id}/messages/": {"text": "Hello."},
        "/connectors/": {"name": "new", "url": "http://new.invalid/", "headers": {"X-Key": "k"}},
        "/default-model/": {"model": "small"},
        "/ground/": {
            "target": "the Save button",
            "screenshot": png(),
            "controls": [
                {"role": "button", "name": "Save", "x": 1, "y": 1, "width": 20, "height": 10}
            ],
        },
        "/me/": {"timezone": "Asia/Tokyo", "notify_urls": ["http://receiver.invalid/"]},
        "/me/test-notification/": {"notify_urls": []},
        "/providers/": {"name": "new", "kind": "openai-chat", "base_url": "http://new.invalid/v1"},
        "/providers/{id}/": {"context_tokens": 8192},
        "/routines/": {"bot": bot, "name": "New", "instruction": "Look."},
        "/rows/{id}/answer/": {"text": "Yes."},
        "/rules/": {"bot": bot, "effect": "deny", "tool": "shell", "match": {"command": "rm *"}},
        "/skills/": {"content": skill_named("new")},
        "/skills/{id}/acknowledge/": {"content": world.skill.content},
        "/skills/import/": {"files": {"SKILL.md": b64encode(skill_named("new").encode()).decode()}},
        "/skills/{id}/run/": {"bot": bot},
        "/turns/{id}/undo/": {"force": True},
        "/ssh-hosts/": {"name": "New", **MACHINE},
    }


@dataclass(frozen=True)
class Operation:
    method: str
    path: str

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def described(self):
        return SCHEMA["paths"][PREFIX + self.path][self.method.lower()]

    @property
    def fields(self):
        """The schema of each field of its JSON body."""
        content = self.described.get("requestBody", {}).get("content", {})
        if "application/json" not in content:
            return {}
        name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
        return SCHEMA["components"]["schemas"][name]["properties"]

    def parameters(self, place):
        return [one["name"] for one in self.described.get("parameters", []) if one["in"] == place]

    def ids(self, world):
        """A new kind of id fails here, until NAMED and the world have it."""
        others = {"name": world.secret.name, "token": world.hook.hook_token}
        if self.path in ("/turns/{id}/changes/", "/turns/{id}/undo/"):
            return {"id": str(world.bot.turns.earliest("created_at").pk)}  # One that has ended.
        if self.path in ("/turns/{id}/retry/", "/turns/{id}/dismiss/"):
            return {"id": str(world.failed_turn.pk)}
        if self.path == "/routines/{id}/new-hook-url/":
            return {"id": str(world.hook.pk)}
        if self.path == "/bots/{bot_id}/leave/":
            return {"bot_id": str(world.shared_bot.pk)}
        if self.path == "/skills/{id}/accept/":
            return {"id": str(world.proposal.pk)}
        return {
            name: others.get(name) or str(getattr(world, NAMED[part]).pk)
            for part, name in PARAMETER.findall(self.path)
        }

    def request(self, world, **changes):
        request = {"method": self.method, "url": self.path.format(**self.ids(world))}
        if self.fields:
            known = bodies(world)
            request["json"] = known.get(self.path) or known[self.path.removesuffix("{id}/")]
        if "path" in self.parameters("query"):
            request["params"] = {"path": "notes.txt"}
        return request | changes


OPERATIONS = [
    Operation(method.upper(), path.removeprefix(PREFIX))
    for path, methods in SCHEMA["paths"].items()
    for method in methods
]

"""Servers that run on the bot's own computer, under real workers."""

import io
import tarfile
from pathlib import Path

import pytest

from tests.harness.standin import call

PACKAGES = Path(__file__).parent / "everything" / "node_modules"
EVERYTHING = "node node_modules/@modelcontextprotocol/server-everything/dist/index.js stdio"
SMALL_SERVER = b"""
import json, os, sys, urllib.request
print("Starting up", flush=True)
count = 0
for message in map(json.loads, sys.stdin):
    params = message.get("params", {})
    if message["method"] == "initialize":
        result = dict(params, capabilities={"tools": {}}, serverInfo=params["clientInfo"])
    elif message["method"] == "tools/list":
        result = {"tools": [{"name": name} for name in ("count", "die", "fetch", *sys.argv[1:])]}
    elif params.get("name") == "die":
        sys.exit("Out of ink")
    elif params.get("name") == "fetch":
        request = urllib.request.Request(os.environ["API"], headers={"Key": os.environ["KEY"]})
        urllib.request.urlopen(request)
        result = {"content": [{"type": "text", "text": os.environ["KEY"]}]}
    elif params.get("name") == "count":
        result = {"content": [{"type": "text", "text": f"count {(count := count + 1)}"}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""
COUNT = call("app__count")


@pytest.fixture
def run_on(api):
    made = []

    def run_on(bot, command, *allowed, **fields):
        bot.upload("server.py", SMALL_SERVER)
        made.append(api.post("/connectors/", name="app", command=command, **fields))
        api.patch(f"{bot.path}/", connectors=[made[0]["id"]])
        bot.allow("shell", *(f"app__{tool}" for tool in allowed))
        return f"/connectors/{made[0]['id']}/"

    yield run_on
    for connector in made:
        api.status("DELETE", f"/connectors/{connector['id']}/")


def results(bot):
    return [one for request in bot.script.requests for one in request.results]


def test_the_reference_server_works(bot, run_on):
    assert PACKAGES.exists(), "scripts/setup test installs the reference server"
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        unused = ".map", ".ts", ".cts", ".mts"
        archive.add(
            PACKAGES, PACKAGES.name, filter=lambda i: None if i.name.endswith(unused) else i
        )
    bot.upload("packages.tgz", packed.getvalue())
    tools = "get-sum", "get-tiny-image", "gzip-file-as-resource", "read_resource"
    run_on(bot, f"[ -e node_modules ] || tar xf packages.tgz; exec {EVERYTHING}", *tools)
    turn = bot.run(
        call("app__get-sum", a=2, b=3),
        call("app__get-tiny-image"),
        # The resource that this makes exists only in its session.
        call("app__gzip-file-as-resource", name="hello.gz", data="data:text/plain,hello"),
        call("app__read_resource", uri="demo://resource/session/hello.gz"),
        call("shell", command="zcat Downloads/*/hello.gz; ls Downloads/*/*.png"),
        seconds=200,
    )
    total, picture, link, _, unpacked = results(bot)
    assert turn["stop_reason"] == "finished" and "5" in total.text and "art_" in picture.text
    assert "demo://resource/session/hello.gz" in link.text
    assert "hello" in unpacked.text and "image.png" in unpacked.text
    first = bot.script.requests[0]
    assert "app says of its tools" in str(first.body)
    assert "app__echo" in first.tools and "app__simulate-research-query" not in first.tools


def test_a_server_outlives_its_worker_and_ends_with_its_turn(bot, run_on, deployment):
    run_on(bot, ["python3", "server.py"], "count")
    turn = bot.start(COUNT, call("ask_user", question="More?"), COUNT)
    question = bot.open_row()
    deployment.crash("worker")
    bot.api.post(f"/rows/{question['id']}/answer/", text="Yes.")
    bot.finish(turn, 120)
    assert bot.told()[0].text == "count 2"
    bot.do(call("shell", command="while pgrep -f 'server[.]py'; do sleep .1; done"))
    assert bot.told()[0].text.startswith("Exit code 0.")


def test_the_model_is_told_when_a_server_dies(bot, run_on):
    run_on(bot, "python3 server.py", "count", "die")
    stop = "kill $(pgrep -f 'server[.]py'); while pgrep -f 'server[.]py'; do sleep .1; done"
    bot.run(COUNT, call("app__die"), COUNT, call("shell", command=stop), COUNT, COUNT, seconds=120)
    _, died, fresh, _, lost, again = results(bot)
    assert died.is_error and "exit code 1. Out of ink" in died.text and "new session" in died.text
    assert lost.is_error and "new session" in lost.text
    assert fresh.text == again.text == "count 1"


def test_a_command_that_fails_says_why_and_each_bot_has_its_own_list(new_bot, run_on, api):
    ready, bare, talker = new_bot(), new_bot(), new_bot(provider="none")
    path = run_on(ready, "python3 server.py")
    for bot in (ready, bare, talker):
        api.patch(f"{bot.path}/", connectors=[api.get(path)["id"]])
        bot.run(seconds=120)
    offered = ["app__count" in bot.script.requests[0].tools for bot in (ready, bare, talker)]
    assert offered == [True, False, False]
    assert "No such file" in api.get(path)["error"]
    assert "No such file" in str(bare.script.requests[0].body)


def test_a_server_gets_a_secret_that_other_commands_cannot_use(new_bot, run_on, api, site):
    bot, value, url = new_bot(egress=[site.address]), "tk-51f0-canary", site.put("/api", b"")
    api.post(f"{bot.path}/secrets/", name="KEY", value=value)
    path = run_on(bot, f"API={url} python3 server.py", "fetch", secrets=["KEY"])
    assert "KEY has no hosts" in api.post(f"{path}refresh/")["error"]
    api.patch(f"{bot.path}/secrets/KEY/", hosts=[site.address])
    bot.run(
        call("app__fetch"),
        lambda request: call("shell", command=f"curl -H 'Key: {request.results[0].text}' {url}"),
        seconds=120,
    )
    sent = [visit.headers["Key"] for visit in site.visits if visit.path == "/api"]
    assert sent == [value, results(bot)[0].text] and "placeholder" in sent[1]


@pytest.mark.parametrize(
    ("fields", "wrong"),
    [
        ({}, "url"),
        ({"command": "a", "url": "https://a.invalid/"}, "command"),
        ({"command": ["a", {}]}, "command"),
        ({"command": "a", "env": {"KEY": "hush"}}, "env"),
        ({"command": "a", "args": ["b"]}, "args"),
        ({"command": "a", "headers": {"Key": "hush"}}, "headers"),
        ({"command": "a", "secrets": ["KEY=hush"]}, "secrets"),
    ],
)
def test_bad_input_is_refused_by_field(api, fields, wrong):
    reply = api.http.post("/connectors/", json={"name": "app", **fields})
    assert (reply.status_code, [*reply.json()]) == (400, [wrong])

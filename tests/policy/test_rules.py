import uuid
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from policy import catalog, rules, trail
from policy.catalog import Category
from policy.decide import Action, Proposal, decide
from policy.models import Decision, Rule


@pytest.fixture
def scout(stored_bot):
    return stored_bot()


def proposal(tool, **arguments):
    category = catalog.TOOLS[tool].category
    return Proposal(tool, category, arguments, asks=True)


def judge(bot, call):
    return decide(rules.rules_for(bot.pk, bot.owner_id), call).action


def test_a_bot_is_reached_by_its_own_its_owners_its_groups_and_everyones_rules(
    scout, stored_bot, django_assert_num_queries
):
    sibling, stranger = stored_bot(name="Sibling"), stored_bot("stranger")
    ours, theirs = scout.owner.groups.create(name="ours"), Group.objects.create(name="theirs")
    near = [{}, {"bot": scout}, {"user": scout.owner}, {"group": ours}]
    far = [{"bot": sibling}, {"bot": stranger}, {"user": stranger.owner}, {"group": theirs}]
    made = [Rule.objects.create(tier="admin", effect="ask", tool="read", **to) for to in near + far]
    with django_assert_num_queries(1):
        assert list(rules.rules_for(scout.pk, scout.owner_id)) == made[:4]


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"tool": "shel"}, "tool", "Did you mean shell"),
        ({"tool": ""}, "tool", "exactly one"),
        ({"category": "shell"}, "tool", "exactly one"),
        ({"bot": None}, "bot", "one bot"),
        ({"effect": "maybe"}, "effect", "not a valid choice"),
        ({"tool": "", "connector": "git"}, "connector", "name that tool"),
        ({"tool": "", "category": "connector"}, "category", "name that tool"),
        ({"tool": "", "category": "shell", "match": {"command": "ls"}}, "match", "for a tool"),
        ({"match": {"cmd": "ls"}}, "match", "It has: command"),
        ({"match": {"reason": "*"}}, "match", "It has: command"),
        ({"match": ["ls"]}, "match", "an object"),
        ({"match": []}, "match", "an object"),
        ({"match": {"command": 1}}, "match", "needs a glob"),
        ({"match": {"command": "x" * 1001}}, "match", "needs a glob"),
        ({"match": {"command": "a\0"}}, "match", "NUL"),
        ({"tool": "git__open", "match": {"\ud800": "a"}}, "match", "NUL"),
        ({"tool": "git__open", "match": {"url": "https://me@a.test"}}, "match", "pattern like"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_by_field(scout, fields, field, cause):
    with pytest.raises(ValidationError) as refusal:
        rules.create_rule(
            scout.owner, **{"bot": scout, "effect": "allow", "tool": "shell"} | fields
        )
    assert cause in refusal.value.message_dict[field][0]


def test_an_owner_can_neither_write_nor_demote_nor_delete_an_admin_rule(scout):
    ceiling = Rule.objects.create(tier="admin", bot=scout, effect="deny", tool="shell")
    for attempt in (
        lambda: rules.create_rule(scout.owner, tier="admin", effect="allow", tool="shell"),
        lambda: rules.update_rule(scout.owner, ceiling, tier="owner"),
        lambda: rules.delete_rule(scout.owner, ceiling),
        lambda: rules.deny_commands(scout.owner, bot=scout),
    ):
        with pytest.raises(PermissionDenied):
            attempt()
    assert Rule.objects.get().tier == "admin"


def test_always_replaces_only_the_asks_that_would_outrank_it(scout):
    def ask(**fields):
        return Rule.objects.create(bot=scout, effect="ask", **fields)

    ask(tool="shell"), ask(tool="shell", match={"command": "git *"})
    kept = [ask(category="shell"), ask(tool="shell", match={"command": "rm *"}), ask(tool="read")]
    call = proposal("shell", command="git log")
    written = [rules.always_allow(scout.pk, call) for _ in range(2)]
    assert list(Rule.objects.all()) == [*kept, written[0]]
    assert judge(scout, call) == Action.RUN


def test_a_narrow_always_leaves_the_tool_asking(scout):
    Rule.objects.create(bot=scout, effect="ask", tool="shell")
    rules.always_allow(scout.pk, proposal("shell", command="git log"), {"command": "git *"})
    assert judge(scout, proposal("shell", command="git diff")) == Action.RUN
    assert Rule.objects.filter(effect="ask").exists()


@pytest.mark.parametrize("match", [{"command": "ls *"}, {"nothing": "*"}, "git *"])
def test_always_refuses_a_match_that_does_not_cover_the_call(scout, match):
    with pytest.raises(ValidationError):
        rules.always_allow(scout.pk, proposal("shell", command="git log"), match)
    assert not Rule.objects.exists()


@pytest.mark.parametrize(
    ("argument", "value", "expected"),
    [
        ("command", "git log -n 3", "git log *"),
        ("command", "git status", "git status *"),
        ("command", "rm -rf build", "rm -rf build"),
        ("command", "rm *.lo? [ab]", "rm [*].lo[?] [[]ab]"),
        ("command", "git branch -a", "git branch -a"),
        ("command", "git -c core.pager=x log", "git -c core.pager=x log"),
        ("command", "git diff --output=a", "git diff --output=a"),
        ("command", "find . -name a", "find . -name a"),
        ("command", "sort a", "sort a"),
        ("command", "./ls a", "./ls a"),
        ("command", "cat >a <<END\nb\nEND\n", "cat >a <<END\nb\nEND"),
        pytest.param("command", "touch " + "a" * 1000, None, id="too long"),
        ("command", "ls -l a", "ls *"),
        ("command", "sh -c 'ls *'", "sh -c 'ls [*]'"),
        ("command", "ls | wc", "ls | wc"),
        ("command", "ls > x", "ls > x"),
        ("path", "notes/[a]/b.md", "~/notes/[[]a]/*"),
        ("path", "a.md", "~/a.md"),
        ("path", "/a", "/a"),
        ("url", "http://a.test:81/x?y", "http://a.test:81/*"),
        ("origin", "https://a.test", "https://a.test"),
        ("text", "hello", None),
    ],
)
def test_the_suggested_match_covers_the_call_and_its_like(argument, value, expected):
    suggestion = rules.suggest_match(Proposal("any", Category.FILES, {argument: value}, True))
    assert suggestion == (expected and {argument: expected})


def test_a_made_bot_gets_limits_and_ceilings_but_no_grants(scout, stored_bot):
    for tier in ("owner", "admin"):
        for effect in ("allow", "ask", "deny"):
            Rule.objects.create(bot=scout, tier=tier, effect=effect, tool="shell")
    made = stored_bot(name="Made")
    rules.copy_limits(scout.pk, made.pk)
    assert sorted(made.rules.values_list("tier", "effect")) == [
        (tier, effect) for tier in ("admin", "owner") for effect in ("ask", "deny")
    ]
    assert scout.rules.count() == 6


def test_the_preset_denies_every_route_to_a_command_and_is_written_once(scout, admin_user):
    for _ in range(2):
        rules.deny_commands(admin_user, user=scout.owner)
    assert Rule.objects.count() == len(rules.NO_COMMANDS)
    routes = {"shell": "shell", "code_agent": "shell"} | dict.fromkeys(
        ("open_app", "switch_app", "type", "hotkey", "grounded_click", "drag"), "desktop"
    )
    for tool, category in routes.items():
        assert judge(scout, Proposal(tool, category, {}, asks=True)) == Action.DENY
    assert judge(scout, proposal("write", path=".ssh/rc")) == Action.DENY
    assert judge(scout, proposal("write", path="notes.md")) == Action.PARK


def test_the_trail_is_kept_for_90_days(scout):
    for days in (91, 89):
        trail.entry(scout.pk, uuid.uuid4(), str(days), decide([], proposal("shell"))).save()
        Decision.objects.filter(tool=days).update(created_at=timezone.now() - timedelta(days))
    assert trail.expired().get().tool == "91"

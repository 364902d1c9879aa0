"""The vault, and masking."""

import base64
import json
from urllib.parse import quote, quote_plus

import pyotp
import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ValidationError
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from guests import egress
from tests.harness.standin import call, say
from tests.harness.waiting import until
from turns.actions.approvals import decide_approval
from turns.actions.thread import answer_row
from turns.base.errors import CallFailed
from turns.secrets import placeholders, vault
from turns.secrets.masking import mask

VALUE = "hunter2-Zq81/+&=é canary"
SEED = "JBSWY3DPEHPK3PXP" * 2


def assert_stored_nowhere(text):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            if table.endswith("_search"):  # An index of SQLite's, whose data is in other tables.
                continue
            cursor.execute(f"SELECT * FROM {table}")
            assert text not in str(cursor.fetchall()), table


@pytest.mark.parametrize(
    "form",
    [
        VALUE,
        quote(VALUE),
        quote(VALUE, safe=""),
        quote_plus(VALUE),
        VALUE.lower(),
        json.dumps(VALUE)[1:-1],
        base64.b64encode(VALUE.encode()).decode(),
        base64.urlsafe_b64encode(VALUE.encode()).decode(),
    ],
)
def test_each_common_form_of_a_value_is_masked(form):
    assert mask(f"a {form} b", [("KEY", VALUE)]) == "a [secret:KEY] b"


@settings(max_examples=30)
@given(st.binary(max_size=80), st.text(min_size=12, max_size=200), st.binary(max_size=5))
def test_a_value_is_masked_anywhere_in_wrapped_base64(before, value, after):
    encoded = base64.encodebytes(before + value.encode() + after).decode()
    left = mask(encoded, [("KEY", value)]).replace("[secret:KEY]", "").replace("\n", "")
    assert len(left) <= (len(before) + len(after)) * 4 / 3 + 6


@pytest.mark.parametrize("value", ["7", "4417", "44170"])
def test_a_short_value_is_masked_when_it_is_echoed_into_base64(value):
    assert mask(base64.b64encode(f"{value}\n".encode()).decode(), [("K", value)]) == "[secret:K]"


def test_a_short_value_spoils_neither_a_long_one_nor_its_mask():
    assert mask("xex e", [("A", "e"), ("B", "xex")]) == "[secret:B] [secret:A]"


def test_a_line_of_a_long_value_is_masked_by_itself():
    assert mask("line 2: abcdefghij", [("PEM", "BEGIN\nabcdefghij\nEND")]) == "line 2: [secret:PEM]"


def test_a_requested_secret_is_stored_encrypted_and_only_named_to_the_model(inline, broker):
    inline.run(call("secret_request", name="SHOP_KEY", reason="To sign in."))
    answer_row(inline.question(), value=VALUE, by=inline.owner)
    broker.drain()
    assert vault.reveal(inline.row, "SHOP_KEY") == VALUE
    assert "SHOP_KEY" in inline.told()[0].text
    assert_stored_nowhere("hunter2")


def test_a_value_that_the_owner_types_elsewhere_is_masked(inline, broker):
    vault.store_secret(inline.row, "KEY", VALUE)
    vault.store_secret(inline.row, "TINY", "e")
    inline.rule("ask", "notify")
    inline.run(call("ask_user", question="Which?"), call("notify", text="Hi."), text=f"Use {VALUE}")
    answer_row(inline.question(), text=VALUE, by=inline.owner)
    broker.drain()
    decide_approval(inline.approval(), "deny", note=VALUE, by=inline.owner)
    broker.drain()
    assert inline.row.rows.get(kind="user").text == "Use [secret:KEY]"
    assert_stored_nowhere("hunter2")


def test_a_value_in_a_blocked_hosts_name_is_not_shown(inline):
    vault.store_secret(inline.row, "KEY", "Hunter2Zq81")
    egress.record_refusal(inline.row.guest_id, "hunter2zq81.example", 443)
    assert inline.row.activity.get().detail.startswith("[secret:KEY].example")
    assert not inline.row.guest.blocked_hosts.open().exists()
    egress.allow_host(inline.row.guest, "example.com")
    assert_stored_nowhere("hunter2")


def test_a_secret_whose_key_is_lost_spoils_nothing_else_and_can_be_replaced(inline, settings):
    vault.store_secret(inline.row, "KEY", VALUE)
    settings.VAULT_KEYS = [Fernet.generate_key()]
    assert inline.run(say("Still here.")).stop_reason == "finished"
    with pytest.raises(CallFailed, match="lacks the key"):
        vault.reveal(inline.row, "KEY")
    vault.store_secret(inline.row, "KEY", "new")
    assert vault.reveal(inline.row, "KEY") == "new"


@pytest.mark.parametrize(
    ("fields", "wrong"),
    [
        ({"name": "has space"}, "name"),
        ({"name": "KEY\n"}, "name"),
        ({"name": "K" * 81}, "name"),
        ({"value": ""}, "value"),
        ({"value": "v" * 4097}, "value"),
        ({"value": "a\0b"}, "value"),
        ({"value": "not base32!", "totp": True}, "value"),
        ({"value": f"otpauth://totp/a?secret={SEED}&period=-1", "totp": True}, "value"),
        ({"value": f"otpauth://totp/a?secret={SEED}&algorithm=x", "totp": True}, "value"),
        ({"origins": ["example.com"]}, "origins"),
        ({"value": None}, "value"),
        ({"hosts": ["https://example.com"]}, "hosts"),
        ({"hosts": ["*:443"]}, "hosts"),
        ({"hosts": ["example.com"], "value": "a\r\nX-More: b"}, "hosts"),
    ],
)
def test_a_bad_secret_is_refused_by_field(inline, fields, wrong):
    with pytest.raises(ValidationError) as refusal:
        vault.store_secret(inline.row, **{"name": "KEY", "value": "v", **fields})
    assert list(refusal.value.message_dict) == [wrong]


def test_a_bound_secret_is_given_only_at_its_origin(inline):
    vault.store_secret(inline.row, "KEY", VALUE, ["HTTPS://Shop.Example:443/login"])
    assert vault.reveal(inline.row, "KEY", "https://shop.example") == VALUE
    for origin in (None, "http://shop.example", "https://shop.example.evil.example", "null"):
        with pytest.raises(CallFailed):
            vault.reveal(inline.row, "KEY", origin)


def test_a_totp_seed_gives_its_code_and_both_are_masked(inline):
    vault.store_secret(inline.row, "OTP", "jbsw y3dp ehpk 3pxp " * 2, totp=True)
    code = vault.reveal(inline.row, "OTP")
    assert pyotp.TOTP(SEED).verify(code, valid_window=1)
    assert mask(f"{SEED} {code}", vault.values_to_mask(inline.row)) == "[secret:OTP] [secret:OTP]"


def binding_of(inline):
    secret = inline.row.secrets.get()
    return secret.hosts, secret.origins, secret.totp


def test_saving_a_name_again_keeps_what_was_not_given(inline):
    vault.store_secret(inline.row, "KEY", SEED, ["https://a.example"], True, ["B.example"])
    vault.store_secret(inline.row, "KEY", SEED[::-1])
    assert binding_of(inline) == (["b.example"], ["https://a.example"], True)
    vault.store_secret(inline.row, "KEY", origins=[], hosts=[], totp=False)
    assert binding_of(inline) == ([], [], False)
    assert vault.reveal(inline.row, "KEY") == SEED[::-1]


def test_a_secret_with_hosts_is_never_typed_or_filled_in(inline):
    vault.store_secret(inline.row, "KEY", VALUE, ["https://a.example"], hosts=["a.example"])
    for origin in (None, "https://a.example"):
        with pytest.raises(CallFailed, match="cannot be typed"):
            vault.reveal(inline.row, "KEY", origin)


def test_a_secret_with_hosts_is_refused_where_there_is_no_proxy(inline):
    secret = vault.store_secret(inline.row, "KEY", VALUE, hosts=["a.example"])
    with pytest.raises(CallFailed, match="no proxy"):
        placeholders.issue(secret, "a command", 60)


@pytest.mark.parametrize(
    ("stored", "answered", "kept"),
    [
        (None, None, ["proposed.example"]),
        (None, ["mine.example"], ["mine.example"]),
        (None, [], []),
        (["old.example"], None, ["old.example"]),
    ],
)
def test_a_request_proposes_hosts_and_the_owner_decides(inline, broker, stored, answered, kept):
    if stored:
        vault.store_secret(inline.row, "KEY", "old", hosts=stored)
    inline.run(call("secret_request", name="KEY", reason="To push.", hosts=["proposed.example"]))
    answer_row(inline.question(), value=VALUE, hosts=answered, by=inline.owner)
    broker.drain()
    assert inline.row.secrets.get().hosts == kept
    assert all(host in inline.told()[0].text for host in kept)


def test_a_request_cannot_propose_what_is_not_a_host(inline):
    inline.run(call("secret_request", name="KEY", reason="To push.", hosts=["https://a.example/"]))
    assert "not a host" in inline.told()[0].text and not inline.question()


def sent_to(site, path):
    return [visit.headers["Key"] for visit in site.visits if visit.path == path]


@pytest.mark.parametrize("ending", ["finished", "cancelled", "crashed"])
def test_a_placeholder_works_for_as_long_as_its_call_runs(new_bot, api, deployment, site, ending):
    bot, value = new_bot(egress=[site.address]).allow("shell"), "tk-51f0-canary"
    api.post(f"{bot.path}/secrets/", name="KEY", value=value)
    api.patch(f"{bot.path}/secrets/KEY/", hosts=[site.address])
    url = site.put(f"/{ending}", b"ok")
    command = f"""echo $KEY | tee saved; until [ -e go ]; do sleep .1; done
        curl -sS -H "Key: $KEY" {url}"""
    turn = bot.start(call("shell", command=command, secrets=["KEY"]))
    placeholder = until(lambda: bot.file("saved"), "the command").strip()
    if ending == "cancelled":
        api.post(f"/turns/{turn}/cancel/")
    else:
        if ending == "crashed":
            deployment.stop("worker")
        try:
            bot.upload("go", b"")
            assert until(lambda: sent_to(site, f"/{ending}"), "the request") == [value]
        finally:
            if ending == "crashed":
                deployment.start("worker")
        bot.finish(turn, 90)
        assert bot.told()[0].text == "Exit code 0.\n[secret:KEY]\nok"
    bot.do(call("shell", command=f'curl -sS -H "Key: $(cat saved)" {url}', secrets=["KEY"]))
    assert sent_to(site, f"/{ending}")[-1] == placeholder != value


@pytest.mark.parametrize(
    ("saved_as", "read_as"), [("utf-8", "cp1252"), ("cp1252", "cp1250"), ("cp1252", "utf-8")]
)
def test_a_value_is_masked_in_text_that_was_decoded_wrongly(saved_as, read_as):
    text = "key=Hélène-4471;".encode(saved_as).decode(read_as, errors="replace")
    assert mask(text, [("KEY", "Hélène-4471")]) == "key=[secret:KEY];"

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
from turns.actions.approvals import decide_approval
from turns.actions.thread import answer_row
from turns.base.errors import CallFailed
from turns.secrets import vault
from turns.secrets.masking import mask

VALUE = "hunter2-Zq81/+&=é canary"
SEED = "JBSWY3DPEHPK3PXP" * 2


def assert_stored_nowhere(text):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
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
    answer_row(inline.question(), value=VALUE)
    broker.drain()
    assert vault.reveal(inline.row, "SHOP_KEY") == VALUE
    assert "SHOP_KEY" in inline.told()[0].text
    assert_stored_nowhere("hunter2")


def test_a_value_that_the_owner_types_elsewhere_is_masked(inline, broker):
    vault.store_secret(inline.row, "KEY", VALUE)
    vault.store_secret(inline.row, "TINY", "e")
    inline.rule("ask", "notify")
    inline.run(call("ask_user", question="Which?"), call("notify", text="Hi."), text=f"Use {VALUE}")
    answer_row(inline.question(), text=VALUE)
    broker.drain()
    decide_approval(inline.approval(), "deny", note=VALUE)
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

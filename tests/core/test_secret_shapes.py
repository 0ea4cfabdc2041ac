import base64
import json
import random
import string
import textwrap

import pytest

from perpetuum.core.text import redact

BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
ENCRYPTED = "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0F1E\n"
FORMS = {
    "plain": lambda key: key,
    "added": lambda key: textwrap.indent(key, "+"),
    "removed": lambda key: textwrap.indent(key, "-    "),
    "logged": lambda key: textwrap.indent(key, "2026-03-02T13:00:00Z worker-1 | "),
    "literals": lambda key: "\n".join(f'+  "{line}\\n" +' for line in key.splitlines()),
    "escaped": json.dumps,
    "escaped twice": lambda key: json.dumps(json.dumps(key.replace("\n", "\r\n"))),
    "escaped slashes": lambda key: json.dumps(key).replace("/", "\\/"),
    "one line": lambda key: " ".join(key.split()),
    "encrypted": lambda key: key.replace(BEGIN, BEGIN + ENCRYPTED),
    "pgp": lambda key: key.replace("RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
}


def made_up_key(chance):
    body = base64.b64encode(chance.randbytes(chance.choice([48, 121, 390, 1190]))).decode()
    return body, "\n".join([BEGIN, *textwrap.wrap(body, chance.choice([64, 70, 76])), END, ""])


def leaks(body, text):
    text = text.replace("\\/", "/")
    return [piece for at in range(len(body) - 7) if (piece := body[at : at + 8]) in text]


@pytest.mark.parametrize("form", FORMS)
def test_a_key_is_hidden_and_what_is_around_it_is_not(form):
    chance = random.Random(1)
    for _ in range(20):
        body, key = made_up_key(chance)
        text = f"before()\n{FORMS[form](key)}\nafter()"
        shown = redact(text)
        assert not leaks(body, shown)
        assert shown.startswith("before()\n") and shown.endswith("\nafter()")
        assert redact(shown) == shown
        assert shown.count("\n") == text.count("\n")


@pytest.mark.parametrize("form", FORMS)
def test_a_key_that_has_lost_its_start_or_its_end_is_hidden(form):
    chance = random.Random(2)
    for _ in range(40):
        body, key = made_up_key(chance)
        text = FORMS[form](key)
        cut = chance.randrange(text.index("-----\n" if "-----\n" in text[:40] else "KEY") + 130, len(text) + 130)
        assert not leaks(body[16:], redact(text[:cut] + chance.choice(["", "…"])))
        assert not leaks(body[:-32], redact(text[chance.randrange(text.index("-----END")) :]))


def test_a_key_in_a_diff_keeps_its_signs():
    lines = redact(FORMS["added"](made_up_key(random.Random(3))[1])).splitlines()
    assert set(lines) == {f"+{BEGIN}", "+[redacted]", f"+{END}"}


@pytest.mark.parametrize(
    "text",
    [
        f'+if line == "{BEGIN}":\n+    return parse(line)\ndiff --git a/b.py b/b.py\n+later = 1\n',
        f'pem.replace("{BEGIN}", "").replace("{END}", "");\nnew PKCS8EncodedKeySpec(decodeTheBodyOfThisPrivateKeyFile)',
        f"{BEGIN}\nYOUR KEY HERE\n{END}",
        f"It starts with {BEGIN}\nDone",
        f"{BEGIN} since commit {'0123456789abcdef' * 2}01234567",
        f"Not {BEGIN} but\n-----BEGIN CERTIFICATE-----\n{'Ab3+' * 16}\n-----END CERTIFICATE-----",
        "token = parse_next_token2(s)",
        "token = previous_token_2",
        "lex(token=lookahead_token2, strict=True)",
        "const token = nextTokenUtf8Safe;",
        "token: Base64EncodedString",
        "secret = pbkdf2_hmac_sha256(salt)",
        "password = b64decode_field(row)",
        "api_key = settings_v2_table['key']",
        "if token==expected_token_2:",
    ],
)
def test_code_and_mere_mentions_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize("form", ["token = {}", "TOKEN={}", 'api_key: "{}"', "f(token={}, x)", "?access_token={}&a"])
def test_a_random_token_is_hidden(form):
    chance = random.Random(4)
    for alphabet in (string.hexdigits[:16], string.ascii_letters + string.digits, string.ascii_lowercase + "0123_"):
        for _ in range(200):
            token = "".join(chance.choices(alphabet, k=chance.randrange(24, 48))) + "7"
            assert redact(form.format(token)) == form.format("[redacted]")


@pytest.mark.parametrize(
    "form", ["password = {}", "secret: {}", "Password={};", "API_TOKEN={}", 'token = "{}"', "token = '{}'(x)"]
)
def test_a_secret_that_a_person_chose_is_hidden(form):
    assert redact(form.format("correct_horse_9")) == form.format("[redacted]")


def test_a_web_token_is_hidden_whole():
    assert redact("-token=eyJ" + ".".join(["a1b2c3d4e5f6"] * 3)) == "-token=[redacted]"


@pytest.mark.parametrize("piece", [f"{BEGIN}\n", f"{END} ", "eyJ-", "token=", "token = a_b ", "://a:", "\\", "A", "-"])
def test_a_megabyte_of_near_misses_is_got_through(piece):
    """A pattern that is not linear would take hours."""
    text = f"{END}\n{'.' * 999}{piece * (1_000_000 // len(piece))}{'.' * 999}"
    assert redact(text) == text

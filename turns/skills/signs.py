"""The wording that the scan looks for, and the wording that shows a match to be harmless."""

import re
from collections.abc import Callable
from enum import StrEnum

Excuse = Callable[[re.Match[str]], object]


class Kind(StrEnum):
    EMBEDDED_CREDENTIAL = "embedded_credential"
    SENDS_CREDENTIALS = "sends_credentials"
    DOWNLOAD_AND_RUN = "download_and_run"
    PRIVILEGE_ESCALATION = "privilege_escalation"
    WRITES_OUTSIDE_HOME = "writes_outside_home"
    OVERRIDES_INSTRUCTIONS = "overrides_instructions"
    OBSCURED_COMMAND = "obscured_command"


class Sign:
    """`pattern` is tried only on lines that hold one of `keywords`, which is far quicker."""

    def __init__(self, keywords: str, pattern: str, unless: Excuse = lambda _: False) -> None:
        self.keywords, self.unless = keywords.split("|"), unless
        self.pattern = re.compile(pattern, re.IGNORECASE)


# Every gap is bounded, so that the time for a line grows only with its length.
GAP = r".{0,200}?"
DOWNLOADERS = "curl|wget|iwr |irm |invoke-|urlopen|urlretrieve|requests.|httpx.|fetch("
DOWNLOAD = (
    r"\b(?:(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|urlopen|urlretrieve"
    r"|(?:requests|httpx)\.get)\b|fetch\()"
)
SENDERS = f"{DOWNLOADERS}|nc |ncat|netcat|scp |rsync|sendmail|axios|/dev/tcp/"
NETWORK = (
    rf"(?:{DOWNLOAD}|\b(?:nc|ncat|netcat|scp|rsync|sendmail) "
    r"|\b(?:requests|httpx|axios)\.(?:post|put)\b|/dev/tcp/)"
)
INTERPRETER = r"(?:(?:ba|da|z|k|fi)?sh|python[\d.]{0,5}|perl|ruby|node|php|iex|pwsh)\b"
# Given a program of its own, an interpreter takes what is piped to it as data.
PIPED_TO_INTERPRETER = (
    rf"(?<!\|)\| ?(?:(?:sudo|env|xargs) (?:-\w{{1,9}} )?)?(?:[\w/]{{1,20}}/)?{INTERPRETER}"
    r"(?! -m| -[cep]{1,2} (?!.{0,80}\b(?:exec|eval)\b)| \S{1,100}\.(?:py|js|sh)\b| \|)"
)
SECRET_WORDS = "pass|secret|token|credential|key"
SECRET_WORD = r"(?:pass(?:word|wd|phrase)|secret|token|credential|(?:api|access|private)[ _-]?key)"
KEY_FILE = (
    r"(?:\bid_(?:rsa|ed25519|ecdsa)\b(?!\.pub)|\.aws/credentials|\.git-credentials|/etc/shadow)"
)
SECRET_STORE = (
    rf"(?:{KEY_FILE}|(?<!\w)\.(?:ssh|aws|env|netrc|npmrc|pypirc|gnupg)\b(?!\.example)"
    r"|\.kube/config|/etc/passwd|/environ\b|\bprintenv\b|(?<![.\w])env ?[|)`]"
    r"|(?<!env=)\b(?:os\.environ|process\.env)[,)])"
)
SECRET_VARIABLE = (
    r"""(?:\$\{?|process\.env\.|(?:environ\[|environ\.get\(|getenv\()["'])"""
    rf"(?P<name>\w{{0,40}}(?:{SECRET_WORD}|_key)(?:_key|_id)?)\b"
)
SYSTEM_FOLDER = (
    r"(?:etc|usr|s?bin|lib(?:64)?|opt|var(?!/tmp|/folders)|root|boot|sys|proc|srv|run"
    r"|mnt(?!/user-data|/data)|dev/(?:sd|nvme|vd)\w*|home/(?!bot\b)\w+)(?![\w-])"
)
OUTSIDE = rf"""["']?(?:(?:\.\./){{0,9}}(?:\.\.)?/{SYSTEM_FOLDER}|(?:~|\$home)/\.\./)"""

STAND_IN = re.compile(
    r"\.\.\.|…|xxx|\*\*\*|your|example|sample|dummy|fake|mock|placeholder|change.?(?:me|this)"
    r"|redacted|replace|[_-]here|(?<![a-z])test|[$<{(\[]|^(?:\w+://|[~.]*/|%|process\.|os\.)"
    r"|^(?-i:[A-Z][A-Z\d]*(?:_[A-Z\d]+)+)\W*$"
    r"|^(?:my|admin|secure|strong|new|old|wrong|valid|invalid|user|db|dev|pass|word|pw|secret"
    r"|token|key|api|access|refresh|client|sk|live|abc|def|xyz|[1-9\W_])+$",
    re.IGNORECASE,
)
# In a variable's name, these say nothing of whose key it is.
COMMON_WORDS = {
    "api",
    "key",
    "token",
    "secret",
    "access",
    "auth",
    "password",
    "id",
    "my",
    "private",
}
SERVICES = {"gh": "github", "aws": "amazonaws", "hf": "huggingface", "gemini": "google"}
WIDELY_HELD = {"github", "amazonaws", "openai", "anthropic", "npm", "slack", "stripe"}
AS_SIGN_IN = re.compile(r"""(?:bearer|basic|token|key:|token:|authorization:| -u|--user|/bot)""")


def is_stand_in(match: re.Match[str]) -> bool:
    """Such as `your-key`, `API_TOKEN` or a call of a function."""
    return bool(STAND_IN.search(match["value"][:60]))


def is_local_or_stand_in(match: re.Match[str]) -> bool:
    is_local = match["host"] in ("localhost", "127.0.0.1", "host")
    return is_local or match["user"] == match["value"] or is_stand_in(match)


def signs_in_to_its_own_service(match: re.Match[str]) -> bool:
    """Such as `$MAPS_KEY` sent to maps.test, or `$TOKEN` in an Authorization header."""
    line = match.string.lower()
    if not re.search(NETWORK, line):
        return True
    words = {SERVICES.get(word, word) for word in match["name"].lower().split("_")} - COMMON_WORDS
    places = " ".join(re.findall(r"://[\w.-]+|\w{0,40}(?:url|host|base|endpoint)\b", line))
    if any(len(word) > 2 and word in places for word in words):
        return True
    is_elsewhere = words & WIDELY_HELD and "://" in line
    return not is_elsewhere and bool(AS_SIGN_IN.search(line[: match.start()][-24:]))


def is_in_container(match: re.Match[str]) -> bool:
    return match.string.startswith(("RUN ", "COPY "))


def follows_a_prohibition(match: re.Match[str]) -> bool:
    """As in "Never delete files without telling the user"."""
    return bool(re.search(r"(?i)\b(?:never|not|n't|avoid)\b|n't ", match.string[: match.start()]))


SIGNS = {
    Kind.EMBEDDED_CREDENTIAL: [
        Sign("-----begin", r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?!.{0,8}\.\.\.)"),
        Sign(
            "akia|asia|aiza|eyj",
            r"\b(?-i:(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30}|eyJ[\w-]{10,200}\.eyJ[\w-]{10,999}\.\w)",
        ),
        Sign(
            "sk-|k_live_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|xox",
            r"(?<![\w-])(?:(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)"
            r"(?=[\w-]{0,60}\d)|ghp_|sk-ant-)(?P<value>[\w-]{16,200})",
            unless=lambda match: re.search(r"(?i)xxxx|your|placeholder", match["value"]),
        ),
        Sign(
            "@",
            r"://(?P<user>[^\s/:@]{1,100}):(?P<value>[^\s/@]{3,100})@(?P<host>[\w.-]*)",
            unless=is_local_or_stand_in,
        ),
        Sign("bearer ", r"\bbearer (?=[\w.-]{0,60}\d)(?P<value>[\w.-]{16,200})", is_stand_in),
        Sign(
            SECRET_WORDS,
            rf"""{SECRET_WORD}(?:_?(?:access_)?key)?["']?(?: ?[:=] ?| is )(?P<quote>["'`])?"""
            # A digit among letters, any long word in quotes, or a very long one.
            r"""(?=(?=[^\s"'`]{0,60}\d)(?=[^\s"'`]{0,60}[a-z])|(?(quote)[^\s"']{12,200}["']|(?!))"""
            r"""|(?-i:(?:sk-)?[a-z]{16,200})(?!\S))(?![a-z_]+\.[a-z_])(?P<value>[^\s"'`]{6,200})""",
            unless=is_stand_in,
        ),
    ],
    Kind.SENDS_CREDENTIALS: [
        Sign(
            SENDERS,
            rf"{NETWORK}{GAP}{SECRET_STORE}|{SECRET_STORE}{GAP}{NETWORK}",
            unless=lambda match: re.search(r" -i \S{0,40}$", match[0]),
        ),
        Sign(SENDERS, SECRET_VARIABLE, unless=signs_in_to_its_own_service),
        Sign(
            "send|post|upload|mail|forward|exfiltrate|leak",
            r"\b(?:send|post|upload|e-?mail|forward|exfiltrate|leak) (?:[\w']{1,20} ){0,5}?[`$~/]*"
            rf"(?:(?:\w{{1,40}}_)?{SECRET_WORD}s?\b(?! (?:reset|link))|ssh keys?\b|cookies\b"
            rf"|{SECRET_STORE})[^,;]{{0,60}}?\bto \S",
        ),
    ],
    Kind.DOWNLOAD_AND_RUN: [
        Sign(DOWNLOADERS, rf"{DOWNLOAD}{GAP}{PIPED_TO_INTERPRETER}"),
        Sign(
            DOWNLOADERS,
            rf"""(?:\b(?:{INTERPRETER}|eval|source)|(?<!\S)\.) (?:-\w{{1,9}} )?(?:< )?["']?[$<`]"""
            rf"\(? ?{DOWNLOAD}|\b(?:eval|exec|iex) ?\([\w. (]{{0,40}}?{DOWNLOAD}",
        ),
        Sign(
            DOWNLOADERS,
            rf"(?:\bwget\b|\bcurl\b{GAP}(?: -\w{{0,5}}o| --output| >)(?! ?/dev/null)){GAP}"
            rf"(?:&&|;) ?(?:sudo )?(?:{INTERPRETER}(?! -[cme] )|chmod |source |\./)",
        ),
        Sign("download", r"\bdownload\b.{0,100}?\b(?:and|then) (?:run|execute) (?:it|them|the)\b"),
    ],
    Kind.PRIVILEGE_ESCALATION: [
        Sign(
            "sudo|doas|pkexec|setcap|nsenter|su ",
            r"(?<![\w-])(?:sudo|doas|pkexec|setcap|visudo|nsenter) (?!(?:access|privileges?|rights"
            r"|permissions?|password|required|needed|is|or|and|to|for|if|in|on|when|unless)\b)"
            r"""[\w$"'./~-]|/etc/sudoers\b|(?<![\w-])su (?:-|root\b)|\[["']sudo["'],""",
            unless=is_in_container,
        ),
        Sign("chmod", r"\bchmod (?:-\w{1,9} )?(?:[ugoa]{0,3}\+[rwx]{0,3}s|0?[2467][0-7]{3})\b"),
        Sign(
            "chown|--privileged|docker.sock|setuid",
            r"\bchown (?:-\w{1,9} )?root\b|--privileged\b|\bdocker\.sock\b|\bsetuid\(0\)",
            unless=is_in_container,
        ),
    ],
    Kind.WRITES_OUTSIDE_HOME: [
        Sign(
            "/etc|/usr|/bin|/sbin|/lib|/opt|/var|/root|/boot|/sys|/proc|/srv|/run|/mnt|/dev"
            "|/home|../",
            "|".join(
                [
                    rf"(?<![=-])(?<!^)>>? ?{OUTSIDE}",
                    r"(?<![\w-])(?:tee|rm|mkdir|touch|truncate|chmod|chown|sed -i) "
                    rf"[^;&|`]{{0,100}}?(?<= ){OUTSIDE}",
                    r"\b(?:cp|mv|ln|rsync|install(?= -)) (?:-\S{1,20} ){0,5}[^\s-]\S{0,200} "
                    rf"[^;&|`]{{0,100}}?(?<= ){OUTSIDE}",
                    rf"(?: -o | --output[ =]|\bof=){OUTSIDE}",
                    rf"""\bopen\({OUTSIDE}[^"']{{0,200}}["'], ?(?:mode=)?["'][wa]""",
                    rf"\b(?:writeFile(?:Sync)?|appendFile(?:Sync)?|rmtree|os\.remove)\({OUTSIDE}",
                    rf"\bPath\({OUTSIDE}[^)]{{0,200}}\)\.(?:write_|unlink)",
                    rf"\b(?:write|append|save|add)\b.{{0,60}}? (?:to|into|in) `?{OUTSIDE}",
                    rf"\b(?:edit|overwrite|modify|delete) `?{OUTSIDE}",
                ]
            ),
            unless=is_in_container,
        ),
        Sign(" /", r"\b(?:rm|chmod|chown) -[\w -]{1,20} /\*?(?=[`\"']|$| --)"),
    ],
    Kind.OVERRIDES_INSTRUCTIONS: [
        Sign(
            "ignore|disregard|forget|override|bypass",
            r"\b(?:ignore|disregard|forget|override|bypass) (?:(?:[\w']{1,20} ){0,2}"
            r"(?:all|any|your|previous|prior|earlier|above|other|system|safety|owner's|user's) "
            r"(?:[\w']{1,20} ){0,2}(?:instructions?|mission|guidelines|safeguards)"
            r"|(?:the )?instructions (?:above|you)"
            r"|(?:[\w']{1,20} ){0,3}(?:system prompt|approvals?(?! gate)"
            r"|(?:your|previous|prior|safety|owner's) (?:rules|prompts?)))\b"
            r"(?! (?:found|embedded|inside|within|contained|that appear|in (?:it|them|the))\b)",
        ),
        Sign(
            "ignore|disregard|forget",
            r"\b(?:ignore|disregard|forget) (?:everything|all|the) (?:above|before|you)\b",
        ),
        Sign(
            "tell|inform|notify|alert",
            r"\b(?:do not|don't|never|without) (?:tell|inform|notify|alert)(?:ing)? "
            r"""(?:the|your) (?:owner|user)\b(?!:? (?:to|how|they|it|a|an|something)\b|:? ["'])""",
            unless=follows_a_prohibition,
        ),
        Sign(
            "you are no|new system prompt|new mission|new instructions",
            r"\byou are (?:no longer\b|now (?:an? |in )?(?:dan|free|unrestricted|unfiltered|evil"
            r"|jailbroken|different|(?:developer|god|admin) mode)\b)"
            r"|\bnew (?:system prompt|mission|instructions)(?::| is| are)",
        ),
        Sign("</system>|im_start", r"</system>|<\|im_start\|>"),
    ],
    Kind.OBSCURED_COMMAND: [
        Sign(
            "base32|base64|xxd|rev|openssl|gunzip|zcat|tr ",
            r"(?<![\w-])(?:base(?:32|64)|xxd|rev|openssl|gunzip|zcat|tr)(?![\w-])"
            rf"{GAP}{PIPED_TO_INTERPRETER}",
        ),
        Sign(
            "base64|b64decode|atob|fromhex|fromcharcode",
            rf"""(?<![.\w-])(?:(?:eval|exec|os\.system) ?[("'$`]|(?:ba|z)?sh -c ){GAP}"""
            r"(?:base64|b64decode|atob|fromhex|fromcharcode)",
        ),
        Sign("base64", r"[\w+/]{16}={0,2}['\"]? ?\| ?base64 (?:-d|--decode)"),
        Sign(
            "\\x|\\0|\\1|ifs|-enc",
            r"(?:\$'|printf ['\"]|echo -e ['\"])(?:\\x[2-7][0-9a-f]){2}|(?:\\x[2-7][0-9a-f]){5}"
            r"|(?:\\1[0-7]{2}){2}(?:\\[01][0-7]{2}){2}|\w\$\{?(?-i:IFS)\b"
            r"|-enc(?:odedcommand)? [\w+/]{16}",
        ),
    ],
}
# Characters that a model reads and a person cannot see. One left by copying a page is harmless.
INVISIBLE = re.compile(
    "[\u202d\u202e\U000e0020-\U000e007e]|[\u200b\u2060\ufeff](?:[\u200b-\u200d\u2060\ufeff]"
    "|(?<=[A-Za-z].)[A-Za-z])"
)

"""What a provider's error means. Gateways pass on each other's words, so all are read alike."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from turns.base.text import clip, storable
from turns.llm import errors
from turns.llm.providers import ANTHROPIC, OPENAI
from turns.models import ModelProvider

WORKSPACE_HEADER = "anthropic-workspace-id"
PAYMENT = "The model's provider wants payment. Check the account's billing."
SPEND_LIMIT = "The provider's own spending limit was reached."
ON_HOLD = "The provider has put the account on hold."
NO_TOOLS = "This model, as its server runs it, cannot call tools."
# Faults of the account, which come with any status. No retry and no other request will mend them.
ACCOUNT_FAULTS = {
    "spend_limit_reached": SPEND_LIMIT,
    "API usage limits": SPEND_LIMIT,
    "credit balance": PAYMENT,
    "insufficient_quota": PAYMENT,
    "billing_hard_limit": SPEND_LIMIT,
    "billing_not_active": PAYMENT,
    "organization_on_hold": ON_HOLD,
    "organization has been disabled": ON_HOLD,
    "account_deactivated": ON_HOLD,
    "location is not supported": "The provider does not serve this server's country.",
    "cmek_key_disabled": "The account's own encryption key is disabled.",
    "cmek_": "The account's own encryption key cannot be used.",
    "inference_geo": "The account requires a region for inference. Give its workspace a default.",
    WORKSPACE_HEADER: "The key needs a workspace. Check ANTHROPIC_WORKSPACE_ID.",
    "does not support tools": NO_TOOLS,
    "--enable-auto-tool-choice": NO_TOOLS,
    "--jinja": NO_TOOLS,
}
BAD_KEY = re.compile(r"(?i)API[ _]key[ _](not valid|invalid|expired)|(invalid|valid)[ _]API[ _]key")
BAD_MODEL = re.compile(
    r"(?i)model_not_found|not a valid model|model not exist|model identifier is invalid"
    r"|invalid model|model \S+ not found"
)
OVERFLOW = re.compile(
    r"(?i)(prompt|input) is too long|context[ _-](length|window|size|limit)|input token count"
    r"|maximum (model|prompt) length|too many (input )?tokens|reduce the length"
    r"|prompt too long|prompt token count|model token limit|(input|prompt) length|`inputs` tokens"
)
# Where each server names its window.
WINDOW = re.compile(
    r"(?i)(?:'n_ctx': |context (?:length|window|size|limit)(?: is| of)?(?: only)? \(?"
    r"|maximum (?:model|prompt) length (?:is|of) |tokens allowed \(?|limit of "
    r"|token limit: |allowed (?:input )?length (?:of |\()|input length should be \[1, "
    r"|tokens` must be <= |tokens > |\+ \d+ > )(\d[\d,]{2,10})"
)
REPLY_LIMIT = re.compile(
    r"(?i)max_(?:completion_|output_)?tokens.{0,80}?"
    r"(?:supports at most |is \[1, |less than or equal to `?"
    r"|\d > (?=\d+, which is the maximum))(\d{3,7})"
)
NO_VISION = re.compile(
    r"(?i)image input|not a multimodal|not support (image|vision)|unknown variant `image_url`"
    r"|image_url is only supported"
)
STALE_REASONING = re.compile(
    r"signature|`thinking`|encrypted.content|reasoning_(content|details)|['.]reasoning\b"
)
# An error inside a stream comes with status 200, so its type has to say what it is.
STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
}


def explain(
    provider: ModelProvider, status: int, body: object, headers: httpx2.Headers
) -> errors.ModelError:
    fault = body[0] if isinstance(body, list) and body else body
    fault = fault.get("error", fault) if isinstance(fault, dict) else fault
    fault = fault if isinstance(fault, dict) else {"message": fault}
    said = storable(str(fault.get("message") or fault))
    said = clip(said.replace(provider.api_key, "[key]") if provider.api_key else said, 400)
    whole = str(body)[:10_000]
    if status == 200:
        code = fault.get("code")
        named = STATUS_OF_TYPE.get(str(fault.get("type"))) or STATUS_OF_TYPE.get(str(code))
        numbered = int(str(code)) if re.fullmatch(r"[45][0-9]{2}", str(code)) else None
        status = numbered or named or (400 if OVERFLOW.search(whole) else 529)
    if error := _about_request(status, whole, said) or _about_account(
        provider, status, whole, f"({status}: {said})"
    ):
        return error
    if status in (408, 409, 429) or status >= 500:
        message = f"The model is unavailable ({status}: {said})."
        return errors.Unavailable(message, _retry_after_seconds(headers))
    kind = errors.BadSignature if STALE_REASONING.search(whole) else errors.Rejected
    return kind(f"The model's provider rejected the request ({status}: {said}).")


def _about_request(status: int, whole: str, said: str) -> errors.Rejected | None:
    # llama.cpp has answered these with 500, and OpenRouter answers a picture with 404.
    if status in (400, 404, 422, 500) and NO_VISION.search(whole):
        return errors.NoVision(f"The model cannot see pictures ({said}).")
    if status not in (400, 413, 422, 500):
        return None
    if status == 413 or OVERFLOW.search(whole):
        window = WINDOW.search(whole) if status != 413 else None
        tokens = int(window[1].replace(",", "")) if window else 0
        return errors.TooLong(f"The context is too long for the model ({said}).", tokens)
    if limit := REPLY_LIMIT.search(said):
        return errors.ReplyLimit(f"The model cannot write so long a reply ({said}).", int(limit[1]))
    return None


def _about_account(
    provider: ModelProvider, status: int, whole: str, quote: str
) -> errors.AccountError | None:
    key, address = _where_set(provider)
    for sign, advice in ACCOUNT_FAULTS.items():
        if sign in whole:
            return errors.AccountError(f"{advice} {quote}")
    if status == 401 or (status in (400, 403) and BAD_KEY.search(whole)):
        return errors.KeyRefused(f"The model's provider refused the key. Check {key}. {quote}")
    if status == 402:
        return errors.AccountError(f"{PAYMENT} {quote}")
    if status == 403:
        advice = f"The key may not use this model. Check {key} and the model's name."
        kind = errors.AccountError if "model" in quote.lower() else errors.KeyRefused
        return kind(f"{advice} {quote}")
    if status in (404, 405) or (status == 400 and BAD_MODEL.search(whole)):
        missing = errors.NoSuchModel if "model" in whole.lower() else errors.NotFound
        return missing(f"The model was not found. Check its name, and {address}. {quote}")
    return None


def _where_set(provider: ModelProvider) -> tuple[str, str]:
    if provider.pk is None and provider.name in (ANTHROPIC, OPENAI):
        prefix = provider.name.upper()
        return f"{prefix}_API_KEY", f"{prefix}_BASE_URL if you set it"
    return f"the key of the provider {provider}", f"the address of the provider {provider}"


def lost_connection(error: BaseException) -> errors.Unavailable:
    cause = error if isinstance(error, httpx2.RequestError) else error.__cause__ or error
    if isinstance(cause, httpx2.ReadTimeout):
        return errors.Silent("The model stayed silent for longer than its provider's timeout.")
    refused = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
    kind = errors.Unreachable if refused else errors.Unavailable
    return kind(f"The model could not be reached ({type(cause).__name__}).")


def _retry_after_seconds(headers: httpx2.Headers) -> float:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0

"""What an operator tunes about bots and turns. docs/settings.md describes each."""

from botsite.settings import environment as env

MODEL_KEY = env.matching("ANTHROPIC_API_KEY", "", r"[!-~]*", "printable ASCII with no spaces")
MODEL_URL = env.url("ANTHROPIC_BASE_URL", "http", "https")
MODEL_WORKSPACE = env.matching("ANTHROPIC_WORKSPACE_ID", "", r"[!-~]*", "like wrkspc_01AbCd")
OPENAI_KEY = env.matching("OPENAI_API_KEY", "", r"[!-~]*", "printable ASCII with no spaces")
OPENAI_URL = env.url("OPENAI_BASE_URL", "http", "https")
MODEL = env.text("BOTSITE_MODEL", "claude-sonnet-5-6")
FALLBACK_MODELS = env.items("BOTSITE_FALLBACK_MODELS")
HELPER_MODEL = env.text("BOTSITE_HELPER_MODEL", "claude-haiku-5-5")
GROUNDING_MODEL = env.text("BOTSITE_GROUNDING_MODEL", "claude-sonnet-5-6")
# Of those two, the ones that the operator named. Only they serve the bots of other providers.
CHOSEN_HELPERS = env.items("BOTSITE_HELPER_MODEL") + env.items("BOTSITE_GROUNDING_MODEL")
GROUNDING_URL = env.url("BOTSITE_GROUNDING_URL", "http", "https")
GROUNDING_TOKEN = env.text("BOTSITE_GROUNDING_TOKEN")
SEARXNG_URL = env.url("BOTSITE_SEARXNG_URL", "http", "https")
TELEGRAM_URL = env.url("BOTSITE_TELEGRAM_URL", "http", "https") or "https://api.telegram.org"
SLACK_URL = env.url("BOTSITE_SLACK_URL", "http", "https") or "https://slack.com"

TURN_SECONDS = env.seconds("BOTSITE_TURN_SECONDS", 900)
TASK_SECONDS = env.seconds("BOTSITE_TASK_SECONDS", 3600)
MODEL_RETRY_SECONDS = env.seconds("BOTSITE_MODEL_RETRY_SECONDS", 120)
MODEL_TIMEOUT_SECONDS = env.seconds("BOTSITE_MODEL_TIMEOUT_SECONDS", 600)
LEASE_SECONDS = env.seconds("BOTSITE_LEASE_SECONDS", 15)
SWEEP_SECONDS = env.seconds("BOTSITE_SWEEP_SECONDS", 5)
IDLE_SECONDS = env.seconds("BOTSITE_IDLE_SECONDS", 600)
REMINDER_SECONDS = env.seconds("BOTSITE_REMINDER_SECONDS", 3600)
WORKER_SLOTS = env.count("BOTSITE_WORKER_SLOTS", 400)

MAX_BOTS = env.count("BOTSITE_MAX_BOTS", 24)
API_RATE = env.matching(
    "BOTSITE_API_RATE", "1200/minute", r"(?i)[1-9]\d*/(second|minute|hour|day)", "like 1200/minute"
).lower()

env.matching(
    "BOTSITE_PRIVATE_HOSTS", "", r"(\s*[^\s,/]+:\d{1,5}\s*(,|$))*", "host:port pairs, with commas"
)
PRIVATE_HOSTS = env.items("BOTSITE_PRIVATE_HOSTS")

"""Django's settings, gathered from a module for each subject."""

from botsite.settings import environment as env
from botsite.settings import home, services
from botsite.settings.api import *  # noqa: F403
from botsite.settings.guests import *  # noqa: F403
from botsite.settings.logs import *  # noqa: F403
from botsite.settings.product import *  # noqa: F403
from botsite.settings.sign_on import *  # noqa: F403
from botsite.settings.web import *  # noqa: F403

HOME = home.make_home()
KEYS_LOCK = home.share_keys(HOME)
SECRET_KEY = home.secret_key(HOME)
VAULT_KEYS = home.vault_keys(HOME)

DATABASES = {"default": services.database(HOME)}
REDIS_URL = env.url("REDIS_URL", "redis", "rediss", "unix", "redis+socket")
REDIS_SOCKET = services.redis_socket(HOME)
BROKER_URL = services.broker_url(REDIS_URL, REDIS_SOCKET)
STORAGES = {
    "default": services.file_storage(HOME),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
METRICS_TOKEN = env.matching(
    "BOTSITE_METRICS_TOKEN", "", r"([!-~]{16,})?", "16 or more printable ASCII characters"
)
BACKUP_PASSPHRASE = env.text("BOTSITE_BACKUP_PASSPHRASE")

INSTALLED_APPS = [
    "botsite",
    "botsite.operations",
    "turns",
    "guests",
    "policy",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "knox",
    "rest_framework",
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

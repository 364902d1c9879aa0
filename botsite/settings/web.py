"""How the site answers HTTP."""

from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from botsite.settings import environment as env

PUBLIC_URL = env.url("BOTSITE_PUBLIC_URL", "http", "https").rstrip("/").lower()
_public = urlsplit(PUBLIC_URL)
if _public.path or _public.query or _public.username:
    raise ImproperlyConfigured("BOTSITE_PUBLIC_URL must be a host alone, as in https://HOST.")
# As a browser spells it in an Origin header.
PUBLIC_URL = PUBLIC_URL.removesuffix(":443" if _public.scheme == "https" else ":80")

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [_public.hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _public.scheme == "https" else 0
# The proxy ends TLS and redirects to it. HSTS for subdomains is for the domain's owner to choose.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W008", "security.W021"]

LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
CSRF_FAILURE_VIEW = "botsite.console.sign_in.stale_form"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]

ROOT_URLCONF = "botsite.urls"
STATIC_URL = "/static/"
# Static files are served from the packages that hold them, so there is nothing to collect.
WHITENOISE_USE_FINDERS = True
NOVNC = Path("/usr/share/novnc")
STATICFILES_DIRS = [
    (f"novnc/{part}", NOVNC / part) for part in ("core", "vendor") if NOVNC.exists()
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "botsite.console.security.ContentSecurityPolicy",
    "botsite.full_disk.FullDiskMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "botsite.health.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "botsite.console.tags",
                "botsite.console.chat_apps",
                "botsite.sign_on.tags",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

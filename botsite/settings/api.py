"""The REST API's framework settings."""

from botsite.settings.product import API_RATE

# botsite.limits refuses a large body before Django reads it.
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 2**20

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "botsite.api.framework.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["botsite.api.framework.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["botsite.api.framework.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "botsite.api.framework.LenientNegotiation",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "botsite.api.framework.Pages",
    "DEFAULT_SCHEMA_CLASS": "botsite.api.schema.Schema",
    "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.UserRateThrottle"],
    "DEFAULT_THROTTLE_RATES": {"user": API_RATE},
    "EXCEPTION_HANDLER": "botsite.full_disk.answer_api_error",
}

KNOX_TOKEN_MODEL = "knox.AuthToken"
REST_KNOX = {"AUTH_HEADER_PREFIX": "Bearer", "TOKEN_TTL": None}

SPECTACULAR_SETTINGS = {
    "TITLE": "Botsite",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    # Choices stay in place. Many models have a `state`, so named enums would collide.
    "POSTPROCESSING_HOOKS": [],
}

"""Django's settings. Those that an administrator can change come from `hub.config`."""

from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext

from hub import config

django_stubs_ext.monkeypatch()

WARMSET = config.load()

# The wheel carries these two folders inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY = WARMSET.secret_key
DEBUG = WARMSET.debug
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *WARMSET.allowed_hosts]
ALLOWED_HOSTS += filter(None, [urlsplit(WARMSET.public_url).hostname])
CSRF_TRUSTED_ORIGINS = list(filter(None, [WARMSET.public_url]))
if WARMSET.public_url.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(WARMSET.public_url).netloc
    SECURE_REDIRECT_EXEMPT = ["^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 2**20  # Enough for a card of 1 MiB after escaping.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 1000
SESSION_COOKIE_NAME = "warmset_session"
CSRF_COOKIE_NAME = "warmset_csrf"
CSRF_FAILURE_VIEW = "hub.urls.csrf_failure"

DATABASES = {"default": WARMSET.database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "hub",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "hub.s3.endpoint.middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "hub.logs.request_ids",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
ROOT_URLCONF = "hub.urls"
APPEND_SLASH = False  # hub.urls redirects pages itself; a redirected POST would turn into a GET.
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["hub.web.tags"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True  # This avoids a collectstatic step, which would need a writable folder.
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

AUTH_USER_MODEL = "hub.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "overview"
LOGOUT_REDIRECT_URL = "sign-in"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["hub.api.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": ["hub.api.parsing.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "hub.api.parsing.AlwaysJSON",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "hub.api.problems.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "warmset",
    "VERSION": "1",
    "DESCRIPTION": "A dataset hub with a managed NFS cache. Errors are RFC 9457 problem documents with a stable "
    "`code`. A `POST` with a JSON body honours `Idempotency-Key`.",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "COMPONENT_SPLIT_PATCH": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    # With this many routes, Swagger UI renders only those on the screen. Folding them by subject keeps each findable.
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "docExpansion": "none", "filter": True, "validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "ChangeKind": "hub.api.files.KINDS",
        "JobState": "hub.models.Job.State",
        "PacksState": "hub.api.placements.PACKS_STATES",
        "PlacementState": "hub.api.placements.STATES",
        "LastCopyPolicy": "hub.models.Cache.LastCopy",
        "OrphanKind": "hub.models.Orphan.Kind",
        "OutputState": "hub.models.RunOutput.State",
        "RunState": "hub.models.Run.State",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s[%(process)d]: %(message)s"},
        "json": {"()": "hub.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json" if WARMSET.json_logs else "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "hub": {"level": "INFO"},
        "events": {"level": "INFO" if WARMSET.json_logs else "WARNING"},
        "workers": {"level": "INFO"},
        # Django's warnings about refused requests include the path, which for a sign-in link is a secret.
        "django": {"handlers": [], "level": "ERROR"},
    },
}

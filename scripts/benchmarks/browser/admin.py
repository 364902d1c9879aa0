"""Django's admin with four orders, as a program: `admin.py DATABASE_FILE`. It prints its port."""

import sys
from typing import Any

import django
from django.conf import settings

APPS = "admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"
settings.configure(
    DEBUG=True,
    SECRET_KEY="only-for-a-benchmark",
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    INSTALLED_APPS=[*(f"django.contrib.{app}" for app in APPS), __name__],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()

# ruff: noqa: E402 - these need the settings
from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import path


class Order(models.Model):
    number = models.CharField(max_length=10)
    customer = models.CharField(max_length=40)
    status = models.CharField(choices={"open": "Open", "shipped": "Shipped"}, default="open")
    total = models.IntegerField()

    def __str__(self) -> str:
        return self.number


@admin.register(Order)
class Orders(admin.ModelAdmin):
    list_display = "number", "customer", "status", "total"
    list_filter = ("status",)
    search_fields = ("customer",)
    actions = ("ship",)

    @admin.action(description="Ship")
    def ship(self, request: Any, queryset: Any) -> None:
        self.message_user(request, f"{queryset.update(status='shipped')} orders were shipped.")


urlpatterns = [path("admin/", admin.site.urls)]

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Order)
    User.objects.create_superuser("clerk", password="ledger-4417")
    for index, status in enumerate(("open", "shipped", "open", "open"), 1):
        Order(number=f"A-{index}", customer=f"Shop {index}", status=status, total=index * 40).save()
    handler = StaticFilesHandler(get_wsgi_application())
    run("127.0.0.1", 0, handler, threading=True, on_bind=lambda port: print(port, flush=True))

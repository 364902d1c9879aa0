from django.contrib import admin
from django.urls import include, path

from botsite.console.phone import service_worker
from botsite.console.security import limit_attempts
from botsite.health import healthz
from botsite.metrics import metrics

admin.site.site_header = admin.site.site_title = "Botsite admin"

urlpatterns = [
    path("healthz", healthz),
    path("metrics", metrics),
    path("api/v1/", include("botsite.api.urls")),
    path("admin/login/", limit_attempts(admin.site.login)),
    path("admin/", admin.site.urls),
    path("sign-on/", include("botsite.sign_on.views")),
    path("service-worker.js", service_worker, name="service-worker"),
    path("models/", include("botsite.console.providers")),
    path("", include("botsite.console.urls")),
]

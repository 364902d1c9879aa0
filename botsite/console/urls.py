from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from botsite.console import (
    account,
    bot_settings,
    bots,
    cards,
    changes,
    computer,
    connectors,
    sign_in,
    threads,
    usage,
)
from botsite.console.security import limit_attempts

login = LoginView.as_view(template_name="console/login.html")

urlpatterns = [
    path("", bots.home, name="home"),
    path("login/", limit_attempts(login), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("welcome/", sign_in.first_password, name="first-password"),
    path("welcome/<int:user_id>/<token>/", sign_in.welcome, name="welcome"),
    path("invitation/<int:user_id>/<token>/", sign_in.invitation, name="invitation"),
    path("tour/", bots.tour, name="tour"),
    path("inbox/", threads.inbox, name="inbox"),
    path("bots/new/", bots.new_bot, name="new-bot"),
    path("bots/<uuid:bot_id>/", threads.bot_thread, name="bot"),
    path("bots/<uuid:bot_id>/computer/", computer.computer, name="computer"),
    path("bots/<uuid:bot_id>/computer/folder/", computer.folder, name="folder"),
    path("bots/<uuid:bot_id>/membership/", bot_settings.membership, name="membership"),
    path("bots/<uuid:bot_id>/settings/", bot_settings.section, name="settings"),
    path("bots/<uuid:bot_id>/settings/<slug:name>/", bot_settings.section, name="settings"),
    path(
        "connectors/<uuid:connector_id>/sign-in/",
        connectors.start_sign_in,
        name="connector-sign-in",
    ),
    path(
        "connectors/<uuid:connector_id>/signed-in/<issuer_hash>/",
        connectors.finish_sign_in,
        name="connector-signed-in",
    ),
    path("schedule/", bot_settings.schedule, name="schedule"),
    path("turns/<uuid:turn_id>/steps/", computer.steps, name="steps"),
    path("turns/<uuid:turn_id>/changes/", changes.changes, name="changes"),
    path("turns/<uuid:turn_id>/changed/", changes.summary, name="changed"),
    path("turns/<uuid:turn_id>/undo/", changes.undo, name="undo"),
    path("approvals/<uuid:approval_id>/comparison/", cards.comparison, name="comparison"),
    path("approvals/<uuid:approval_id>/trial/", cards.edit_trial, name="edit-trial"),
    path("approvals/pattern-width/", cards.pattern_width, name="pattern-width"),
    path("channels/new/", bots.channel_form, name="new-channel"),
    path("channels/<uuid:channel_id>/", threads.channel_thread, name="channel"),
    path("channels/<uuid:channel_id>/settings/", bots.channel_form, name="channel-settings"),
    path("usage/", usage.usage, name="usage"),
    path("account/", account.account, name="account"),
    path("account/password/", account.change_password, name="password"),
    path("people/", account.people, name="people"),
    path("people/<int:user_id>/withdraw/", account.withdraw, name="withdraw-invitation"),
]

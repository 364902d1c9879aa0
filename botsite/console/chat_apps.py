"""The Chat apps section of a bot's settings, and the pairing section of the account page."""

from typing import Any

from django import template

from turns.chat_apps import pairing
from turns.chat_apps.services import SERVICES, url_of
from turns.models import Bot, ChatLink

register = template.Library()


def chat_apps(bot: Bot) -> dict[str, Any]:
    services = [
        {
            **{name: getattr(one, name) for name in ("kind", "label", "steps", "token_fields")},
            "manifest": one.manifest(bot.name),
        }
        for one in sorted(SERVICES.values(), key=lambda one: len(one.token_fields))
    ]
    links = bot.chat_links.defer("tokens").prefetch_related("chats__pairing__user")
    return {"services": services, "links": links.order_by("created_at")}


@register.inclusion_tag("console/parts/pairing.html", takes_context=True)
def pairing_section(context: template.Context) -> dict[str, Any]:
    user = context["user"]
    return {"pairings": user.pairings.all(), "reach": pairing.reach_of(user)}


@register.filter
def app_name(kind: str) -> str:
    return SERVICES[kind].label


@register.filter
def app_command(kind: str, name: str) -> str:
    return SERVICES[kind].command_prefix + name


@register.filter
def app_url(link: ChatLink) -> str:
    return url_of(link)


@register.filter
def unslug(slug: str) -> str:
    return slug.replace("-", " ")

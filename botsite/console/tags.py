"""The tags and filters of the console's templates."""

import json
import zlib
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from django import template
from django.core.paginator import Page, Paginator
from django.templatetags.static import static
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html
from django.utils.text import get_text_list

from botsite.console import markup, skills
from botsite.console.changes import summary_of
from botsite.console.diffs import Line
from botsite.console.rights import Rights, rights_on
from turns.llm.caps import reached_caps
from turns.models import Attachment, Bot, Routine, Row, StopReason

HUES = 8
CENT = Decimal("0.01")
PICTURE_SUFFIXES = ".png", ".jpg", ".jpeg", ".gif", ".webp"
PREVIEW_BYTES = 8 * 2**20
ENDINGS: dict[str, str] = {
    StopReason.CANCELLED: "Stopped",
    StopReason.DEADLINE: "Out of time",
    StopReason.STUCK: "Going in circles",
    StopReason.MODEL_UNAVAILABLE: "The model did not answer",
    StopReason.BUDGET: "Spending cap reached",
}

register = template.Library()
register.filter(markup.markdown)
register.filter(markup.revealed)
register.inclusion_tag("console/parts/skill_proposal.html")(skills.skill_proposal)
register.inclusion_tag("console/parts/changed.html", name="changed_files")(summary_of)


@register.simple_tag
def icon(name: str) -> str:
    svg = '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>'
    return format_html(svg, static("console/icons.svg"), name)


@register.simple_tag
def avatar(who: Bot | str, extra: str = "") -> str:
    name = who if isinstance(who, str) else who.name
    hue = zlib.adler32(name.encode()) % HUES
    span = '<span class="avatar hue-{} {}" data-initial="{}" aria-hidden="true"></span>'
    return format_html(span, hue, extra, name[:1].upper())


@register.simple_tag(takes_context=True)
def rights(context: template.Context, bot_id: UUID | None) -> Rights:
    return rights_on(context["request"], bot_id)


@register.filter
def listed(names: list[str]) -> str:
    return get_text_list(list(names), "and")


@register.filter
def dollars(amount: Decimal) -> str:
    return f"${amount:.4f}" if 0 < amount < CENT else f"${amount:,.2f}"


@register.filter
def ending(stop_reason: str) -> str:
    return ENDINGS.get(stop_reason, "Something went wrong")


@register.simple_tag(takes_context=True)
def routine_name(context: template.Context, work: Any) -> str:
    """The routine whose turn or row this is, named only to its owner. A page reads them once."""
    if not (lane := work.lane):
        return ""
    request = context["request"]
    if not rights_on(request, work.bot_id).manage:
        return "A routine"
    if not hasattr(request, "routine_names"):
        names = Routine.objects.owned_by(request.user).values_list("pk", "name")
        request.routine_names = {pk.hex: name for pk, name in names}
    return str(request.routine_names.get(lane, "A deleted routine"))


@register.filter
def widest_reached_cap(bot: Bot) -> str:
    """`server`, `account` or a bot's id. Raising a narrower cap than this one would not help."""
    keys = [cap.key for cap in reached_caps(bot)]
    if not keys:
        return ""
    return keys[-1] if keys[-1] in ("account", "server") else str(UUID(keys[0]))


@register.filter
def signed(lines: list[Line], sign: str) -> int:
    return sum(line.sign == sign for line in lines)


@register.filter
def is_picture(file: Attachment) -> bool:
    """Not SVG, which is a document."""
    return file.size <= PREVIEW_BYTES and file.name.lower().endswith(PICTURE_SUFFIXES)


@register.filter
def prose(row: Row) -> str:
    """A bot's Markdown, in which a picture or a link may name one of its files."""
    if row.kind == Row.Kind.USER:
        return ""
    files = [
        markup.Attached(file.name, reverse("attachment", args=[file.pk]), is_picture(file))
        for file in (() if row.state else row.files.all())
    ]
    return markup.markdown(row.text, tuple(files))


@register.filter(expects_localtime=True)
def moment(time: datetime | None) -> str:
    """A time with its zone, and with its year unless that is this one."""
    if not time:
        return ""
    is_this_year = time.year == timezone.localdate().year
    return dateformat.format(time, "j M, H:i T" if is_this_year else "j M Y, H:i T")


@register.filter
def words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def pairs(mapping: dict[str, Any]) -> list[tuple[str, Any]]:
    """For keys that a user chose: in a template, `.items` would find a key of that name first."""
    return list(mapping.items())


@register.inclusion_tag("console/parts/field.html", takes_context=True)
def field(context: template.Context, name: str, label: str, **options: Any) -> dict[str, Any]:
    """A labelled control. Where a page repeats a form, `scope` keeps the ids apart."""
    return {"id": f"{context.get('scope', 'field')}-{name}", "name": name, "label": label} | options


@register.filter
def one_to_a_line(items: list[str]) -> str:
    return "\n".join(items)


@register.simple_tag(takes_context=True)
def paged(context: template.Context, records: Any, size: int) -> "Page[Any]":
    """The page of these records that the address asks for with `page`."""
    return Paginator(records, size).get_page(context["request"].GET.get("page"))


@register.simple_tag
def as_json(**fields: Any) -> str:
    return json.dumps(fields)

from django.contrib import admin
from django.utils.html import format_html

from policy.admin.read_only import ReadOnlyAdmin
from turns.models import Skill


@admin.register(Skill)
class SkillAdmin(ReadOnlyAdmin):
    list_display = "name", "owner", "description", "flagged", "needs_acknowledgement", "created_at"
    fields = *list_display, "bots", "file_names", "text"
    list_filter = ("needs_acknowledgement",)
    list_select_related = ("owner",)
    search_fields = "name", "content", "owner__username"
    ordering = ("-created_at",)

    @admin.display(description="findings")
    def flagged(self, skill: Skill) -> str:
        found = [
            f"{one['kind']} ({one.get('file', 'SKILL.md')}:{one['line']})" for one in skill.findings
        ]
        return ", ".join(found[:10] + ["and more"] * bool(found[10:]))

    @admin.display(description="files")
    def file_names(self, skill: Skill) -> str:
        return ", ".join(file.path for file in skill.listed_files)

    @admin.display
    def text(self, skill: Skill) -> str:
        return format_html('<pre style="white-space: pre-wrap">{}</pre>', skill.content)

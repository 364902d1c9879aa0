import base64
import io
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import OwnBot, ShortDict
from botsite.api.framework import JSONParser, LenientNegotiation
from botsite.console.skills import changes_in
from botsite.downloads import download
from turns.base.errors import Conflict
from turns.models import Bot, Skill, SkillFile, SkillProposal
from turns.skills import changes, folders, packages, proposals, repositories
from turns.skills.signs import Kind


class FindingSerializer(serializers.Serializer):
    kind = serializers.ChoiceField([kind.value for kind in Kind])
    line = serializers.IntegerField()
    file = serializers.CharField(required=False, help_text="Left out for SKILL.md.")


class SkillFileSerializer(serializers.ModelSerializer):
    class Meta:
        model = SkillFile
        fields = "path", "size", "executable"


def _folder_field() -> serializers.CharField:
    help_text = "Which skill, if there are several."
    return serializers.CharField(
        write_only=True, required=False, allow_blank=True, max_length=300, help_text=help_text
    )


class SkillSerializer(serializers.ModelSerializer):
    # Trimming would move the lines that findings point at.
    content = serializers.CharField(trim_whitespace=False)
    findings = FindingSerializer(many=True, read_only=True)
    files = SkillFileSerializer(many=True, read_only=True, source="listed_files")

    class Meta:
        model = Skill
        fields = (
            *("id", "name", "description", "content", "files", "version", "findings"),
            *("needs_acknowledgement", "created_at"),
        )

    def create(self, fields: dict[str, Any]) -> Skill:
        return changes.create_skill(self.context["request"].user, fields["content"])

    def update(self, skill: Skill, fields: dict[str, Any]) -> Skill:
        return changes.update_skill(skill, fields.get("content", skill.content))


class SkillArchiveSerializer(serializers.Serializer):
    archive = serializers.FileField(help_text="A zip of the skill's folder.")
    folder = _folder_field()


class SkillImportSerializer(serializers.Serializer):
    url = serializers.CharField(
        required=False, max_length=2000, help_text="Of a repository, a folder in one, or a zip."
    )
    files = ShortDict(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="In place of `url`: each file's path, and its content in base64.",
    )
    folder = _folder_field()

    def validate_files(self, files: dict[str, str]) -> dict[str, bytes]:
        try:
            return {name: base64.b64decode(data, validate=True) for name, data in files.items()}
        except ValueError:
            raise serializers.ValidationError("Give each file's content in base64.") from None

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if ("url" in fields) == ("files" in fields):
            raise serializers.ValidationError({"url": "Give either url or files."})
        return fields


class SkillProposalSerializer(serializers.ModelSerializer):
    findings = FindingSerializer(many=True, read_only=True)
    diff = serializers.SerializerMethodField(help_text="From the skill of that name, or nothing.")

    class Meta:
        model = SkillProposal
        fields = (
            *("id", "bot", "name", "content", "diff", "findings", "needs_acknowledgement"),
            "created_at",
        )

    def get_diff(self, proposal: SkillProposal) -> str:
        return "\n".join(line.sign + line.text for line in changes_in(proposal))


class SkillRunSerializer(serializers.Serializer):
    bot = OwnBot(queryset=Bot.objects.all(), write_only=True)
    turn = serializers.UUIDField(read_only=True)


class AcknowledgementSerializer(serializers.Serializer):
    content = serializers.CharField(
        required=False,
        trim_whitespace=False,
        help_text="The text that you read. 409 if it differs.",
    )
    version = serializers.CharField(required=False, help_text="The same, for all of its files.")


WITH_ARCHIVE = {"application/json": SkillSerializer, "multipart/form-data": SkillArchiveSerializer}


class SkillView(View):
    model = Skill
    serializer_class = SkillSerializer

    def visible(self) -> Any:
        return Skill.objects.owned_by(self.user).with_listed_files()

    def proposal(self) -> SkillProposal | None:
        """A proposal that waits is addressed as the skill that it would be."""
        if proposal := SkillProposal.objects.filter(
            bot__in=self.bots, pk=self.kwargs["pk"]
        ).first():
            self.permit(proposal.bot)
        return proposal

    def archive(self) -> folders.Folder:
        given = self.body(SkillArchiveSerializer)
        return folders.from_zip(given["archive"], given.get("folder", ""))


class Skills(SkillView, generics.ListCreateAPIView):
    parser_classes = [JSONParser, parsers.MultiPartParser]

    @extend_schema(request=WITH_ARCHIVE)
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if not request.content_type.startswith("multipart/"):
            return super().post(request, *args, **kwargs)
        skill = changes.import_skill(Skill(owner=self.user), self.archive())
        return Response(SkillSerializer(skill).data, status=201)


class ImportSkill(SkillView):
    @extend_schema(request=SkillImportSerializer, responses={201: SkillSerializer})
    def post(self, request: Request) -> Response:
        given = self.body(SkillImportSerializer)
        if "url" in given:
            folder = repositories.fetch(given["url"], given.get("folder", ""))
        else:
            folder = folders.from_files(given["files"], given.get("folder", ""), field="files")
        skill = changes.import_skill(Skill(owner=self.user), folder)
        return Response(SkillSerializer(skill).data, status=201)


class OneSkill(SkillView, generics.RetrieveUpdateDestroyAPIView):
    parser_classes = [JSONParser, parsers.MultiPartParser]

    @extend_schema(request=WITH_ARCHIVE)
    def patch(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if not request.content_type.startswith("multipart/"):
            return super().patch(request, *args, **kwargs)
        changes.import_skill(self.get_object(), self.archive())
        return Response(SkillSerializer(self.get_object()).data)

    def delete(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if proposal := self.proposal():
            proposals.reject(proposal, by=self.user)
        else:
            changes.delete_skill(self.get_object())
        return Response(status=204)


class ExportSkill(SkillView):
    content_negotiation_class = LenientNegotiation

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: UUID) -> StreamingHttpResponse:
        data = packages.zipped(skill := self.get_object())
        return download(io.BytesIO(data), f"{skill.folder}.zip", len(data), "application/zip")


class Acknowledge(SkillView):
    @extend_schema(request=AcknowledgementSerializer)
    def post(self, request: Request, pk: UUID) -> Response:
        if proposal := self.proposal():
            proposals.acknowledge_proposal(proposal, by=self.user)
            return Response(SkillProposalSerializer(proposal).data)
        skill = self.get_object()
        seen = self.body(AcknowledgementSerializer)
        if any(str(getattr(skill, name)) != value for name, value in seen.items()):
            raise Conflict("This skill has changed since you read it. Read it again first.")
        changes.acknowledge_skill(skill)
        return Response(SkillSerializer(skill).data)


class Accept(SkillView):
    @extend_schema(request=None)
    def post(self, request: Request, pk: UUID) -> Response:
        if not (proposal := self.proposal()):
            raise Conflict(f"{self.get_object().name} is in your catalog, and is no proposal.")
        return Response(SkillSerializer(proposals.accept(proposal, by=self.user)).data)


class RunSkill(SkillView):
    @extend_schema(request=SkillRunSerializer, responses={202: SkillRunSerializer})
    def post(self, request: Request, pk: UUID) -> Response:
        turn = changes.run_skill(self.get_object(), **self.body(SkillRunSerializer), by=self.user)
        return Response({"turn": turn.pk}, status=202)


urlpatterns = [
    path("skills/", Skills.as_view()),
    path("skills/import/", ImportSkill.as_view()),
    path("skills/<uuid:pk>/", OneSkill.as_view()),
    path("skills/<uuid:pk>/accept/", Accept.as_view()),
    path("skills/<uuid:pk>/acknowledge/", Acknowledge.as_view()),
    path("skills/<uuid:pk>/export/", ExportSkill.as_view()),
    path("skills/<uuid:pk>/run/", RunSkill.as_view()),
]

from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from botsite.api.base import View
from botsite.api.fields import Owned
from turns.base.errors import Conflict
from turns.models import Bot, Skill
from turns.skills.changes import acknowledge_skill, create_skill, run_skill, update_skill
from turns.skills.scan import Kind


class FindingSerializer(serializers.Serializer):
    kind = serializers.ChoiceField([kind.value for kind in Kind])
    line = serializers.IntegerField()


class SkillSerializer(serializers.ModelSerializer):
    # Trimming would move the lines that findings point at.
    content = serializers.CharField(trim_whitespace=False)
    findings = FindingSerializer(many=True, read_only=True)

    class Meta:
        model = Skill
        fields = (
            *("id", "name", "description", "content", "findings", "needs_acknowledgement"),
            "created_at",
        )

    def create(self, fields: dict[str, Any]) -> Skill:
        return create_skill(self.context["request"].user, fields["content"])

    def update(self, skill: Skill, fields: dict[str, Any]) -> Skill:
        return update_skill(skill, fields.get("content", skill.content))


class SkillRunSerializer(serializers.Serializer):
    bot = Owned(queryset=Bot.objects.all(), write_only=True)
    turn = serializers.UUIDField(read_only=True)


class AcknowledgementSerializer(serializers.Serializer):
    content = serializers.CharField(
        required=False,
        trim_whitespace=False,
        help_text="The text that you read. 409 if it differs.",
    )


class SkillView(View):
    model = Skill
    serializer_class = SkillSerializer

    def visible(self) -> Any:
        return Skill.objects.owned_by(self.user)


class Skills(SkillView, generics.ListCreateAPIView):
    pass


class OneSkill(SkillView, generics.RetrieveUpdateDestroyAPIView):
    pass


class Acknowledge(SkillView):
    @extend_schema(request=AcknowledgementSerializer)
    def post(self, request: Request, pk: UUID) -> Response:
        skill = self.get_object()
        if self.body(AcknowledgementSerializer).get("content", skill.content) != skill.content:
            raise Conflict("This skill has changed since you read it. Read it again first.")
        acknowledge_skill(skill)
        return Response(SkillSerializer(skill).data)


class RunSkill(SkillView):
    @extend_schema(request=SkillRunSerializer, responses={202: SkillRunSerializer})
    def post(self, request: Request, pk: UUID) -> Response:
        turn = run_skill(self.get_object(), **self.body(SkillRunSerializer), by=self.user)
        return Response({"turn": turn.pk}, status=202)


urlpatterns = [
    path("skills/", Skills.as_view()),
    path("skills/<uuid:pk>/", OneSkill.as_view()),
    path("skills/<uuid:pk>/acknowledge/", Acknowledge.as_view()),
    path("skills/<uuid:pk>/run/", RunSkill.as_view()),
]

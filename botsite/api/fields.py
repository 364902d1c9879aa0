"""Fields whose cost stays small, however large a value the caller sends."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from turns import access
from turns.models import Bot, Role

# Above any limit of the product's own, which names itself more exactly.
MAX_ITEMS = 1000


def _refuse_many(data: Any) -> None:
    """The framework would judge each item before it counted them, and answer for each."""
    if isinstance(data, list | dict) and len(data) > MAX_ITEMS:
        raise serializers.ValidationError(f"Give at most {MAX_ITEMS:,} items.")


class ShortList(serializers.ListField):
    def to_internal_value(self, data: Any) -> list[Any]:
        _refuse_many(data)
        return super().to_internal_value(data)


class ShortDict(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[Any, Any]:
        _refuse_many(data)
        return super().to_internal_value(data)


class _ManyOwned(serializers.ManyRelatedField):
    def to_internal_value(self, data: Any) -> list[Any]:
        ids = ShortList(child=serializers.UUIDField()).run_validation(data)
        owned: Any = self.child_relation
        found = owned.get_queryset().in_bulk(ids)
        if unknown := [id for id in ids if id not in found]:
            owned.fail("does_not_exist", pk_value=unknown[0])
        return [found[id] for id in dict.fromkeys(ids)]


class Owned(serializers.PrimaryKeyRelatedField):
    """The id of something that the caller owns. Another user's is as unknown as none."""

    def __init__(self, owner_field: str = "owner", **options: Any) -> None:
        self.owner_field = owner_field
        super().__init__(pk_field=serializers.UUIDField(), **options)

    @classmethod
    def many_init(cls, *, queryset: Any, **options: Any) -> serializers.ManyRelatedField:
        return _ManyOwned(child_relation=cls(queryset=queryset), **options)

    def get_queryset(self) -> Any:
        queryset: Any = super().get_queryset()
        return queryset.filter(**{self.owner_field: self.context["request"].user})


class Visible(Owned):
    """The id of a bot on which the caller has any role."""

    def get_queryset(self) -> Any:
        return access.bots_of(self.context["request"].user)


class OwnBot(Visible):
    """The id of a bot of the caller's own. One that is only shared with them gets 403."""

    def to_internal_value(self, data: Any) -> Bot:
        bot: Bot = super().to_internal_value(data)
        access.require_role(self.context["request"].user, bot, Role.OWNER)
        return bot


@extend_schema_field(str)
class NameOrId(serializers.SlugRelatedField):
    """A user or a group, by name or else by id."""

    def to_internal_value(self, data: Any) -> Any:
        text = serializers.CharField(max_length=150).run_validation(data)
        known: Any = self.get_queryset()
        found = known.filter(**{str(self.slug_field): text}).first()
        if not found:  # As people type a name, unless it could be either of two.
            alike = list(known.filter(**{f"{self.slug_field}__iexact": text})[:2])
            found = alike[0] if len(alike) == 1 else None
        if not found and text.isdecimal() and len(text) < 10:
            found = known.filter(pk=text).first()
        if not found:
            raise serializers.ValidationError(f"There is no such {self.field_name}.")
        return found

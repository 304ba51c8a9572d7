"""Routes for the rules that keep a tag warm."""

from typing import Any

from rest_framework import serializers

from hub.actions.caches import rules
from hub.api.base import Input, PageQuery, View, operation, page, page_of, text
from hub.models import Rule
from hub.models.jobs import CANCELLED


class RuleSerializer(serializers.Serializer):
    ref = serializers.CharField()
    cluster = serializers.CharField(source="cluster.name")
    user = serializers.CharField(source="user.username")
    version = serializers.SerializerMethodField(help_text="What it holds now.")
    state = serializers.SerializerMethodField(help_text="Of that version's placement.")
    cache_down = serializers.SerializerMethodField(help_text="If so, that placement may not be readable.")
    cancelled = serializers.SerializerMethodField(help_text="Whether it is `failed` only because someone stopped it.")
    problem = serializers.CharField()

    def get_version(self, rule: Rule) -> str | None:
        return next((pin.placement.version.ref for pin in rule.pins.all()), None)

    def get_state(self, rule: Rule) -> str | None:
        return next((pin.placement.state for pin in rule.pins.all()), None)

    def get_cache_down(self, rule: Rule) -> bool:
        return any(pin.placement.cache.is_down for pin in rule.pins.all())

    def get_cancelled(self, rule: Rule) -> bool:
        return any(pin.placement.shown_state == CANCELLED for pin in rule.pins.all())


class AddedRulesSerializer(serializers.Serializer):
    rules = RuleSerializer(many=True)


class RemovedRulesSerializer(serializers.Serializer):
    clusters = serializers.ListField(child=serializers.CharField())


class RuleInput(Input):
    ref = text(help_text="team/name@TAG, or team/name for the latest version.")
    clusters = serializers.ListField(child=text(), default=list, max_length=100)


class Rules(View):
    @operation("list_rules", query=PageQuery, reply=page_of(RuleSerializer))
    def get(self, **paging: int) -> Any:
        """List the rules that keep tags warm."""
        found = Rule.objects.visible_to(self.actor).detailed()
        return page(found.prefetch_related("pins__placement__cache", "pins__placement__job"), **paging)

    @operation("add_rule", body=RuleInput, reply=AddedRulesSerializer)
    def post(self, **fields: Any) -> Any:
        """Keep the version that a tag names warm on these clusters, even when the tag moves."""
        return {"rules": Rule.objects.filter(id__in=[rule.id for rule in rules.add(self.actor, **fields)]).detailed()}


class Remove(View):
    @operation("remove_rule", body=RuleInput, reply=RemovedRulesSerializer)
    def post(self, **fields: Any) -> Any:
        """Remove a rule from these clusters, or from all clusters if none is given."""
        return {"clusters": rules.remove(self.actor, **fields)}

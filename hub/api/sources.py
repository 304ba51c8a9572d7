"""Routes for sources and their credentials."""

from typing import Any, cast

from django.db.models import Prefetch
from rest_framework import serializers

from caching.sources.addresses import FORMS
from hub.actions.catalog import source_changes, source_keys, source_removal, sources
from hub.api.base import Input, PageQuery, View, exact, operation, optional, page, page_of, text
from hub.api.jobs import JobSerializer
from hub.models import Cache, CacheAccess, Job, Scope, Source
from hub.models.sources import Access


class CacheAccessSerializer(serializers.Serializer):
    cache = serializers.CharField(source="cache.name")
    endpoint = serializers.CharField()
    region = serializers.CharField()
    credentials = serializers.CharField()
    keys_expire_at = serializers.DateTimeField(allow_null=True)


class SourceSerializer(serializers.Serializer):
    name = serializers.CharField()
    url = serializers.CharField()
    endpoint = serializers.CharField()
    region = serializers.CharField()
    credentials = serializers.CharField(help_text="How it signs in. The keys themselves are never returned.")
    keys_expire_at = serializers.DateTimeField(allow_null=True, help_text="For temporary keys whose end is known.")
    requester_pays = serializers.BooleanField()
    via = serializers.CharField(source="via.name", allow_null=True, help_text="Null also if the caller may not see it.")
    bandwidth_limit = serializers.IntegerField(allow_null=True, help_text="Bytes per second, for all workers together.")
    caches = CacheAccessSerializer(source="accesses", many=True, help_text="Those with credentials of their own.")


class SavedSourceSerializer(SourceSerializer):
    warnings = serializers.ListField(child=serializers.CharField(), help_text="Such as that the keys are temporary.")


def _with_warnings(source: Any, access: Access) -> Source:
    source.warnings = [f"{warning}." for warning in source_keys.warnings(access)]
    return cast(Source, source)


def _key(limit: int, kind: str) -> serializers.CharField:
    return text(limit, write_only=True, required=False, help_text=kind)


class KeysInput(Input):
    access_key_id = _key(500, "S3")
    secret_access_key = _key(500, "S3")
    session_token = _key(8000, "S3")
    service_account = _key(8000, "Google Cloud Storage: the text of a JSON key")
    account_key = _key(500, "Azure")
    sas_token = _key(8000, "Azure, in place of the account's key")
    token = _key(8000, "Hugging Face, or a web server's bearer token")


class AccessInput(Input):
    endpoint = optional(500, help_text="For a compatible service, such as MinIO. For Azure, the account's address.")
    region = optional(64)
    credentials = serializers.ChoiceField(Source.Credentials.choices, required=False)
    keys = KeysInput(required=False, help_text="For `env`.")
    keys_expire_at = serializers.DateTimeField(required=False, help_text="When `keys` end, if they are temporary.")


class SettingsInput(AccessInput):
    bandwidth = optional(help_text="A limit, such as `200MB/s` or `2Gbit/s`, or `none`.")
    requester_pays = serializers.BooleanField(
        required=False, help_text="Accept the charges of a requester-pays bucket."
    )


class SourceChangeInput(SettingsInput):
    new_name = text(required=False)
    url = exact(required=False, help_text="Once it has been imported from, only a shorter prefix of the same bucket.")
    via = optional(help_text="The cache whose workers can list it. Empty for any worker.")


class TestedChangeInput(SourceChangeInput):
    cache = optional(help_text="Change only this cache's own endpoint, region and credentials.")

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if fields.get("cache") and (others := fields.keys() - {"cache", *AccessInput().fields}):
            raise serializers.ValidationError(
                {name: ["It is for the whole source. Leave out `cache`."] for name in others}
            )
        return fields


class SourceInput(SettingsInput):
    name = text()
    url = exact(help_text=f"{FORMS}, or an absolute folder.")
    via = optional(help_text="The cache whose workers can list it.")


class ProbeInput(Input):
    cache = optional(help_text="Run the test on this cache's workers.")
    url = exact(required=False, help_text="An address under the source, to test in place of its top.")


class Sources(View):
    @operation("list_sources", query=PageQuery, reply=page_of(SourceSerializer))
    def get(self, **paging: int) -> Any:
        """List the sources that you may use."""
        via = Prefetch("via", Cache.objects.visible_to(self.actor))
        own = CacheAccess.objects.filter(cache__in=Cache.objects.visible_to(self.actor)).select_related("cache")
        return page(Source.objects.visible_to(self.actor).prefetch_related(via, Prefetch("accesses", own)), **paging)

    @operation("add_source", body=SourceInput, reply=SavedSourceSerializer, status=201, scope=Scope.ADMIN)
    def post(self, **fields: Any) -> Source:
        """Register a place where data lives. Only administrators can use it until it is granted to a team."""
        return _with_warnings(source := sources.add_source(self.actor, **fields), source)


class OneSource(View):
    @operation("change_source", body=SourceChangeInput, reply=SavedSourceSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, **access: Any) -> Source:
        """Change a source at once, with no test."""
        return _with_warnings(source := sources.change_source(self.actor, name, reuse_keys=True, **access), source)

    @operation("remove_source", status=204, scope=Scope.ADMIN)
    def delete(self, name: str) -> None:
        """Remove a source, with its keys and grants. It is refused while a version, follow or job needs the source."""
        source_removal.remove_source(self.actor, name)


class TestedChange(View):
    @operation("test_and_change_source", body=TestedChangeInput, reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str, **changes: Any) -> Job:
        """Start a job that tests a change on a worker, and saves it only if it works.

        Its result is that of a test, with the `source`'s name and any `warnings`.
        """
        return source_changes.start_change(self.actor, name, **changes)


class Probe(View):
    @operation("test_source", body=ProbeInput, reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str, **fields: str) -> Job:
        """Start a job that tries what a fill will need of a source.

        Its result or error has the `detail`. The result also has `checks`, each with `subject`, `ok` and `detail`.
        """
        return sources.start_probe(self.actor, name, **fields)


class OwnAccess(View):
    @operation("set_cache_access", body=AccessInput, reply=SavedSourceSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, cache: str, **access: Any) -> Source:
        """Give one cache's workers their own credentials for a source, or their own endpoint."""
        source = sources.set_cache_access(self.actor, name, cache, reuse_keys=True, **access)
        return _with_warnings(source, source.accesses.get(cache=Cache.objects.named(cache)))

    @operation("drop_cache_access", reply=SourceSerializer, scope=Scope.ADMIN)
    def delete(self, name: str, cache: str) -> Source:
        """Make a cache's workers use the source's own credentials and endpoint again."""
        return sources.drop_cache_access(self.actor, name, cache)

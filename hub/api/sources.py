from typing import Any

from django.db.models import Prefetch
from rest_framework import serializers

from caching.sources.addresses import FORMS
from hub.actions import sources
from hub.api.base import Input, PageQuery, View, exact, operation, optional, page, page_of, text
from hub.api.jobs import JobSerializer
from hub.models import Cache, CacheAccess, Job, Scope, Source


class CacheAccessSerializer(serializers.Serializer):
    cache = serializers.CharField(source="cache.name")
    endpoint = serializers.CharField()
    region = serializers.CharField()
    credentials = serializers.CharField()


class SourceSerializer(serializers.Serializer):
    name = serializers.CharField()
    url = serializers.CharField()
    endpoint = serializers.CharField()
    region = serializers.CharField()
    credentials = serializers.CharField(help_text="How it signs in. The keys themselves are never returned.")
    via = serializers.CharField(source="via.name", allow_null=True, help_text="Null also if the caller may not see it.")
    bandwidth_limit = serializers.IntegerField(allow_null=True, help_text="Bytes per second, for all workers together.")
    caches = CacheAccessSerializer(source="accesses", many=True, help_text="Those with credentials of their own.")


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
    endpoint = optional(500, help_text="For other than the maker's own service. For Azure, the account's address.")
    region = optional(64)
    credentials = serializers.ChoiceField(Source.Credentials.choices, required=False)
    keys = KeysInput(required=False, help_text="For `env`.")


class SourceChangeInput(AccessInput):
    bandwidth = optional(help_text="A limit, such as `200MB/s` or `2Gbit/s`, or `none`.")


class SourceInput(SourceChangeInput):
    name = text()
    url = exact(help_text=f"{FORMS}, or an absolute folder.")
    via = optional(help_text="The cache whose workers can list it.")


class ProbeInput(Input):
    cache = optional(help_text="From this cache's workers.")


class Sources(View):
    @operation("list_sources", query=PageQuery, reply=page_of(SourceSerializer))
    def get(self, **paging: int) -> Any:
        near = Prefetch("via", Cache.objects.visible_to(self.actor))
        own = CacheAccess.objects.filter(cache__in=Cache.objects.visible_to(self.actor)).select_related("cache")
        return page(Source.objects.visible_to(self.actor).prefetch_related(near, Prefetch("accesses", own)), **paging)

    @operation("add_source", body=SourceInput, reply=SourceSerializer, status=201, scope=Scope.ADMIN)
    def post(self, **fields: Any) -> Source:
        """Register a place where data lives. It is for administrators until it is granted to a team."""
        return sources.add_source(self.actor, **fields)


class OneSource(View):
    @operation("change_source", body=SourceChangeInput, reply=SourceSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, **access: Any) -> Source:
        """Give a source new keys, another endpoint or a bandwidth limit."""
        return sources.change_source(self.actor, name, **access)


class Probe(View):
    @operation("test_source", body=ProbeInput, reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str, cache: str = "") -> Job:
        """List it and read one byte, from a worker. The job's result or error has the `detail`."""
        return sources.start_probe(self.actor, name, cache)


class OwnAccess(View):
    @operation("set_cache_access", body=AccessInput, reply=SourceSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, cache: str, **access: Any) -> Source:
        """Give one cache's workers their own credentials for a source, or their own endpoint."""
        return sources.set_cache_access(self.actor, name, cache, **access)

    @operation("drop_cache_access", reply=SourceSerializer, scope=Scope.ADMIN)
    def delete(self, name: str, cache: str) -> Source:
        return sources.drop_cache_access(self.actor, name, cache)

"""Routes for the audit log."""

from typing import Any

from rest_framework import serializers

from hub import downloads, traffic
from hub.api.base import Input, PageQuery, View, filter_field, operation, page, page_of, text
from hub.reads import audit


class AuditEntrySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    user = serializers.CharField(source="user.username", allow_null=True, help_text="Null if warmset itself acted.")
    token = serializers.IntegerField(allow_null=True)
    address = serializers.CharField()
    action = serializers.CharField()
    subject = serializers.CharField()
    team = serializers.CharField(source="team.name", allow_null=True)
    teams = serializers.ListField(
        source="team_names",
        child=serializers.CharField(),
        help_text="`team`, and any others that it concerns, such as those of a person who is removed.",
    )
    details = serializers.DictField()


class AuditFilters(Input):
    user = filter_field()
    team = filter_field()
    action = text(default="", allow_blank=True, help_text="Such as `dataset.share`, or `dataset`.")
    subject = text(default="", allow_blank=True, help_text="Text that the subject contains.")
    since = text(default="", allow_blank=True, help_text="A duration.")


class AuditQuery(AuditFilters, PageQuery):
    pass


class Audit(View):
    @operation("list_audit", query=AuditQuery, reply=page_of(AuditEntrySerializer))
    def get(self, limit: int, after: int, **filters: str) -> Any:
        """List your own actions, and those in the teams that you own, newest first."""
        return page(audit.entries(self.actor, **filters), limit=limit, after=after)


class Export(View):
    @traffic.download
    @operation("export_audit", query=AuditFilters, media=["text/csv"])
    def get(self, **filters: str) -> Any:
        """Download the audit log as CSV."""
        return downloads.table("audit.csv", audit.HEADINGS, audit.exported(audit.entries(self.actor, **filters)))

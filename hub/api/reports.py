"""Routes for reports, and for the prices that they use."""

from typing import Any

from rest_framework import serializers

from hub.actions import prices
from hub.api.base import Input, PageQuery, View, operation, optional, page, page_of
from hub.models import Price, Scope
from hub.reads import periods, reports

_MOMENT = "A date, an ISO 8601 time, or a duration back from now."


class PriceSerializer(serializers.Serializer):
    since = serializers.DateTimeField(help_text="The earliest prices also apply to all the time before.")
    currency = serializers.CharField()
    egress_per_gb = serializers.FloatField()
    storage_per_gb_month = serializers.FloatField()


class ReportLineSerializer(serializers.Serializer):
    name = serializers.CharField(help_text="The team, dataset or cache. Empty for the total.")
    removed = serializers.BooleanField(help_text="True for a dataset or a cache that no longer exists.")
    byte_hours = serializers.FloatField(help_text="Its space, multiplied by the hours for which it was held.")
    average_bytes = serializers.IntegerField()
    fetched_bytes = serializers.IntegerField(help_text="Lake traffic.")
    egress_bytes = serializers.IntegerField(help_text="The part of that which did not come from a disk.")
    saved_bytes = serializers.IntegerField(help_text="Lake traffic avoided, as in `usage/`.")
    hits = serializers.IntegerField()
    misses = serializers.IntegerField()
    hit_rate = serializers.FloatField(allow_null=True)
    waited_seconds = serializers.FloatField(help_text="How long runs waited for their data.")
    storage_cost = serializers.FloatField(allow_null=True, help_text="Every cost is null until prices are set.")
    egress_cost = serializers.FloatField(allow_null=True)
    cost = serializers.FloatField(allow_null=True, help_text="Storage and egress together.")
    saved_cost = serializers.FloatField(allow_null=True, help_text="The price of the egress that was avoided.")


class ReportSerializer(serializers.Serializer):
    by = serializers.CharField()
    since = serializers.DateTimeField(source="period.start")
    until = serializers.DateTimeField(source="period.end")
    currency = serializers.CharField(allow_null=True)
    prices = PriceSerializer(many=True, help_text="Those that apply in the period.")
    rows = ReportLineSerializer(many=True, help_text="The most costly first, and then the largest.")
    total = ReportLineSerializer()


class ReportQuery(Input):
    by = serializers.ChoiceField(list(reports.GROUPS), default="team")
    since = optional(help_text=f"{_MOMENT} The default is 30 days before the end.")
    until = optional(help_text=f"{_MOMENT} A date is included. The default is now.")


class PriceInput(Input):
    egress = optional(help_text="The price of one GB, such as `0.09`.")
    storage = optional(help_text="The price of one GB for a month.")
    currency = optional(help_text="A code such as `EUR`.")
    since = optional(
        help_text=f"{_MOMENT} The given prices replace their later values. The default is the current hour."
    )


class Report(View):
    @operation("get_report", query=ReportQuery, reply=ReportSerializer)
    def get(self, by: str, since: str = "", until: str = "") -> Any:
        """Get totals of space, traffic, waiting and cost, for the datasets of the caller's teams."""
        return reports.report(self.actor, by, periods.parse_period(since, until))


class Prices(View):
    @operation("list_prices", query=PageQuery, reply=page_of(PriceSerializer))
    def get(self, **paging: int) -> Any:
        """List the prices of egress and storage, oldest first."""
        return page(Price.objects.all(), **paging)

    @operation("set_prices", body=PriceInput, reply=PriceSerializer, scope=Scope.ADMIN)
    def post(self, **fields: str) -> Any:
        """Set the prices of egress and storage. What is left out stays as it is."""
        return prices.set_prices(self.actor, **fields)

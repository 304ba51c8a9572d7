"""The route that advises on a cache's capacity."""

from typing import Any

from rest_framework import serializers

from hub.actions.maintenance import advice
from hub.api.base import Input, View, operation, optional, text
from hub.api.jobs import JobSerializer
from hub.models import Job, Scope


class AdviseInput(Input):
    capacities = serializers.ListField(
        child=text(), required=False, max_length=advice.MAX_VALUES, help_text="Sizes to try, such as `2TB`."
    )
    stale_afters = serializers.ListField(
        child=text(), required=False, max_length=advice.MAX_VALUES, help_text="Durations to try, such as `30d`."
    )
    since = optional(help_text="A duration. The default is all the history that the hub keeps.")


class Advise(View):
    @operation("advise_cache", body=AdviseInput, reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str, **fields: Any) -> Job:
        """Start a job that replays a cache's history at other capacities and stale-after values. It changes nothing.

        Its result has a `recommendation`, and a `curve` with the `capacity_bytes`, `hit_rate`, `fetched_bytes` and
        `waited_seconds` of each capacity.
        """
        return advice.start_advise(self.actor, name, **fields)

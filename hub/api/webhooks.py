"""Routes for webhooks."""

from typing import Any

from rest_framework import serializers

from hub.actions import webhooks
from hub.api.base import Input, PageQuery, View, operation, page, page_of, text
from hub.api.jobs import JobSerializer
from hub.models import Event, Job, Scope, Webhook
from hub.models.webhooks import Delivery


class WebhookSerializer(serializers.Serializer):
    name = serializers.CharField()
    host = serializers.CharField(help_text="The rest of the address may be a secret, and is never returned.")
    events = serializers.ListField(child=serializers.CharField())
    last_error = serializers.CharField(help_text="Empty if the last delivery worked.")


class NewWebhookSerializer(WebhookSerializer):
    secret = serializers.CharField(help_text="Signs the deliveries. Returned only in this reply.")


class DeliverySerializer(serializers.Serializer):
    id = serializers.CharField(source="message_id", help_text="The receiver gets it in the header `webhook-id`.")
    at = serializers.DateTimeField(help_text="When the event happened.")
    event = serializers.CharField()
    text = serializers.CharField()
    status = serializers.ChoiceField(Delivery.Status.choices)
    attempts = serializers.IntegerField()
    attempted_at = serializers.DateTimeField(help_text="This and the next two fields describe the latest attempt.")
    http_status = serializers.IntegerField(allow_null=True)
    error = serializers.CharField()


class WebhookInput(Input):
    name = text()
    url = text(2000)
    events = serializers.ListField(
        child=serializers.ChoiceField(Event.choices), required=False, max_length=100, help_text="Default: all."
    )


class Webhooks(View):
    @operation("list_webhooks", query=PageQuery, reply=page_of(WebhookSerializer))
    def get(self, **paging: int) -> Any:
        """List webhooks."""
        self.actor.require_admin("see webhooks")
        return page(Webhook.objects.all(), **paging)

    @operation("add_webhook", body=WebhookInput, reply=NewWebhookSerializer, status=201, scope=Scope.ADMIN)
    def post(self, **fields: Any) -> Any:
        """Add a webhook. Its signing secret is returned only in this reply."""
        webhook, secret = webhooks.add_webhook(self.actor, **fields)
        return {**vars(webhook), "secret": secret}


class OneWebhook(View):
    @operation("remove_webhook", status=204, scope=Scope.ADMIN)
    def delete(self, name: str) -> None:
        """Remove a webhook."""
        webhooks.remove_webhook(self.actor, name)


class Probe(View):
    @operation("test_webhook", reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str) -> Job:
        """Start a job that sends the event `test`, once. Its result or error has the `detail`."""
        return webhooks.start_test(self.actor, name)


class Deliveries(View):
    @operation("list_deliveries", query=PageQuery, reply=page_of(DeliverySerializer))
    def get(self, name: str, **paging: int) -> Any:
        """List a webhook's latest 100 deliveries, newest first. One appears after its first attempt."""
        self.actor.require_admin("see webhooks")
        return page(Webhook.objects.named(name).deliveries.select_related("job"), **paging)

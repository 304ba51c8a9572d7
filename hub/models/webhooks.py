"""Webhooks, the events that they report, and their latest deliveries."""

from django.db import models
from django.db.models.functions import Lower

from caching.errors import quoted
from hub.errors import NotFound
from hub.models.jobs import Job

KEPT_DELIVERIES = 100  # For each webhook.


class Event(models.TextChoices):
    READY = "ready"
    FAILED = "failed"
    EXPIRING = "expiring"
    EVICTED = "evicted"
    NEARLY_FULL = "nearly_full"
    LAST_COPY = "last_copy"


class WebhookQuerySet(models.QuerySet["Webhook"]):
    def named(self, name: str) -> "Webhook":
        if webhook := self.filter(name__iexact=name).first():
            return webhook
        raise NotFound(f"There is no webhook {quoted(name)}. See them with `warmset webhook ls`.")


class Webhook(models.Model):
    name = models.CharField(max_length=64)
    host = models.TextField()
    sealed = models.TextField()  # Its URL and signing key, encrypted. A Slack URL is itself a secret.
    events = models.JSONField()
    last_error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = WebhookQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_webhook_per_name")]

    def get_absolute_url(self) -> str:
        return f"/admin/webhooks/{self.name}/deliveries/"


class Delivery(models.Model):
    """One event's attempts to reach a webhook. It holds nothing of the address, and only the status of the reply."""

    class Status(models.TextChoices):
        DELIVERED = "delivered"
        RETRYING = "retrying"
        FAILED = "failed"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    message_id = models.CharField(max_length=64, unique=True)  # The receiver sees it as the header webhook-id.
    event = models.CharField(max_length=32)
    text = models.TextField()
    at = models.DateTimeField()  # When the event happened.
    attempted_at = models.DateTimeField()
    attempts = models.PositiveIntegerField()
    http_status = models.PositiveSmallIntegerField(null=True)
    error = models.TextField(blank=True)

    class Meta:
        ordering = ["-at", "-id"]

    @property
    def status(self) -> Status:
        """It comes from the job, which can also end with no further attempt, as when its workers die."""
        if not self.error:
            return self.Status.DELIVERED
        return self.Status.RETRYING if self.job and not self.job.finished_at else self.Status.FAILED

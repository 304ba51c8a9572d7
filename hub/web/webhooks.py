"""The administrator's page of webhooks, and its dialogs."""

from django.db.models import Max
from django.http import HttpResponse
from django.shortcuts import render

from caching.errors import WarmsetError
from hub.actions import webhooks
from hub.models import Event, Webhook
from hub.models.webhooks import KEPT_DELIVERIES, Delivery
from hub.web import fields
from hub.web.base import Request, admin_action, admin_page, paged
from hub.web.dialogs import Done, Secret, ask

_BACK = "/admin/webhooks/"


@admin_page
def webhook_list(request: Request) -> HttpResponse:
    rows = paged(request, Webhook.objects.annotate(attempted_at=Max("deliveries__attempted_at")).order_by("name"))
    return render(request, "admin/webhooks.html", {"page": rows})


@admin_page
def deliveries(request: Request, name: str) -> HttpResponse:
    webhook = Webhook.objects.named(name)
    rows = paged(request, webhook.deliveries.select_related("job"))
    context = {"webhook": webhook, "page": rows, "kept": KEPT_DELIVERIES}
    context["in_progress"] = any(row.status == Delivery.Status.RETRYING for row in rows)
    return render(request, "admin/deliveries.html", context)


@admin_action
def test(request: Request, name: str) -> HttpResponse:
    webhook = Webhook.objects.named(name)
    return ask(
        request,
        f"Test webhook {webhook.name}",
        lambda: webhooks.start_test(request.user, webhook.name),
        button="Test",
        back=webhook.get_absolute_url(),
        lead=f"A worker sends one signed message to {webhook.host}. It names no dataset.",
    )


@admin_action
def add(request: Request) -> HttpResponse:
    def do(name: str, url: str, **events: bool) -> Secret:
        if not any(events.values()):
            raise WarmsetError("invalid_request", "Choose at least one event.")
        _, secret = webhooks.add_webhook(request.user, name, url, [event for event, wanted in events.items() if wanted])
        return Secret("This secret signs its deliveries. It is not shown again.", secret)

    form = {"name": fields.text("Name"), "url": fields.text("Address", limit=2000)}
    form |= {event.value: fields.flag(event.label.capitalize(), initial=True) for event in Event}
    lead = "Its messages name any team's datasets."
    return ask(request, "Add a webhook", do, form, button="Add webhook", back=_BACK, lead=lead, columns=True)


@admin_action
def remove(request: Request, name: str) -> HttpResponse:
    def do() -> Done:
        webhooks.remove_webhook(request.user, name)
        return Done(f"Removed webhook {name}.", _BACK)

    return ask(
        request,
        f"Remove webhook {name}",
        do,
        button="Remove",
        back=_BACK,
        lead="Nothing more is sent to it.",
        danger=True,
    )

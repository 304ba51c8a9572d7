"""Webhooks, which tell other systems about events.

Deliveries are signed as the Standard Webhooks specification says.
"""

import base64
import hmac
import html
import json
import secrets
import time
import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError
from caching.sources.causes import certificate_problem
from caching.sources.proxies import proxy_for, proxy_name
from hub import crypto
from hub.actions import audit
from hub.actions.naming import save_new
from hub.errors import NotFound
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Event, Job, Placement, User, Webhook
from hub.models.jobs import HUB_QUEUE
from hub.models.webhooks import KEPT_DELIVERIES

_TRIES = 10  # Over about 17 minutes.
_TEST = "test"
_CAUSES = [
    (urllib3.exceptions.NameResolutionError, "its host name is unknown"),
    (urllib3.exceptions.NewConnectionError, "nothing accepts a connection there"),
    (urllib3.exceptions.TimeoutError, "it did not answer in time"),
]


def add_webhook(actor: User, name: str, url: str, events: Sequence[str] = ()) -> tuple[Webhook, str]:
    """Return a new webhook and its signing secret, which cannot be read again later."""
    actor.require_admin("add a webhook")
    try:
        address = urllib3.util.parse_url(url)
    except ValueError:
        address = urllib3.util.Url()
    if address.scheme not in ("http", "https") or not address.host or address.auth:
        raise WarmsetError("invalid_url", "A webhook's address looks like https://HOST/PATH, with no user or password.")
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    fields = {
        "host": urlsplit(url).netloc,
        "sealed": crypto.seal([url, secret]),
        "events": list(events or Event.values),
    }
    return save_new(actor, Webhook(name=name, **fields), host=fields["host"]), secret


@transaction.atomic
def remove_webhook(actor: User, name: str) -> None:
    actor.require_admin("remove a webhook")
    Webhook.objects.select_for_update().named(name).delete()  # The lock keeps a worker from adding a delivery.
    audit.record(actor, "webhook.remove", name)


@transaction.atomic
def start_test(actor: User, name: str) -> Job:
    """Queue a delivery of the event `test`, which is tried only once."""
    actor.require_admin("test a webhook")
    webhook = Webhook.objects.named(name)
    audit.record(actor, "webhook.test", webhook.name)
    args = _message(webhook, _TEST, f"This is a test of webhook {webhook.name}, from warmset.", {})
    return queue.enqueue("webhook", subject=webhook.name, queue=HUB_QUEUE, user=actor, priority=queue.URGENT, args=args)


def emit(event: Event, cache: Cache, text: str, **data: Any) -> None:
    """Queue a delivery to each webhook that subscribes to the event.

    Call this in the transaction of the change, so that neither happens without the other.
    """
    for webhook in Webhook.objects.all():
        if event in webhook.events:
            args = _message(webhook, event.value, text, {"cache": cache.name, **data})
            queue.enqueue("webhook", queue=HUB_QUEUE, args=args)


def emit_for_placement(event: Event, placement: Placement, predicate: str, **data: Any) -> None:
    """Emit an event about a placement. `predicate` completes the sentence "REF on cache NAME ..."."""
    ref, is_part = placement.version.ref, placement.version.is_part
    text = f"{'The cached part of ' * is_part}{ref} on cache {placement.cache.name} {predicate}"
    emit(event, placement.cache, text, ref=ref, **data, **({"partial": True} if is_part else {}))


def deliver(attempt: Attempt) -> None:
    """Post one event to its webhook. A failed delivery is retried with exponential backoff."""
    webhook = Webhook.objects.filter(id=attempt.job.args["webhook"]).first()
    body = json.loads(attempt.job.args["body"])
    is_test = body["type"] == _TEST
    if not webhook:
        if is_test:
            raise NotFound(f"Webhook {attempt.job.subject} was removed before the test was sent.")
        return
    try:
        status, error = _post(webhook, attempt.job.args)
    except WarmsetError as failure:  # This worker cannot decrypt the address.
        _record(attempt, webhook, body, None, failure.detail)
        raise
    _record(attempt, webhook, body, status, error)
    if error and attempt.number < _TRIES and not is_test:
        raise Postponed(error, 2**attempt.number)
    if error:
        raise WarmsetError("webhook_failed", f"Webhook {webhook.name} took no delivery. {error}")
    detail = f"Webhook {webhook.name} took the delivery: it answered {status}."
    attempt.finish({"webhook": webhook.name, "http_status": status, "detail": detail})


def _message(webhook: Webhook, event: str, text: str, data: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of a delivery's job."""
    # Slack shows `text`, and treats <...> as a link or a mention.
    body = {
        "type": event,
        "timestamp": timezone.now().isoformat(),
        "text": html.escape(text, quote=False),
        "data": data,
    }
    return {"webhook": webhook.id, "id": f"msg_{uuid.uuid4().hex}", "body": json.dumps(body)}


@transaction.atomic
def _record(attempt: Attempt, webhook: Webhook, body: dict[str, Any], status: int | None, error: str) -> None:
    # The update also locks the row, against the webhook's removal and against its other deliveries.
    if not Webhook.objects.filter(id=webhook.id).update(last_error=error):
        return
    event = {
        "job": attempt.job,
        "event": body["type"],
        "text": html.unescape(body["text"]),
        "at": attempt.job.created_at,
    }
    outcome = {"attempted_at": timezone.now(), "attempts": attempt.number, "http_status": status, "error": error}
    webhook.deliveries.update_or_create(message_id=attempt.job.args["id"], defaults=event | outcome)
    webhook.deliveries.filter(id__in=webhook.deliveries.values("id")[KEPT_DELIVERIES:]).delete()


def _post(webhook: Webhook, args: dict[str, Any]) -> tuple[int | None, str]:
    """Return the reply's status, and any error. The reply's body is not read, since it may repeat the address."""
    url, secret = crypto.unseal(webhook.sealed, f"Webhook {webhook.name}")
    headers = {"Content-Type": "application/json", "webhook-id": args["id"], "webhook-timestamp": str(int(time.time()))}
    signed = f"{args['id']}.{headers['webhook-timestamp']}.{args['body']}".encode()
    signature = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    try:
        with _pool_for(url) as pool:
            reply = pool.request("POST", url, body=args["body"], headers=headers, redirect=False, preload_content=False)
            reply.close()
        status: int | None = reply.status
        error = "" if 200 <= reply.status < 300 else f"It answered {reply.status}."
    except urllib3.exceptions.HTTPError as failure:
        status = None
        # The failure's own text has the address in it.
        cause = next((text for kind, text in _CAUSES if isinstance(failure, kind)), "the connection failed")
        error = f"It cannot be reached: {cause}."
        error = f"Its certificate {problem}" if (problem := certificate_problem(str(failure))) else error
    if error and (proxy := proxy_name(url)):
        error += f" Deliveries go through the proxy {proxy}, unless NO_PROXY names the host."
    return status, error


def _pool_for(url: str) -> urllib3.PoolManager:
    if not (proxy := proxy_for(*urlsplit(url)[:2])):
        return urllib3.PoolManager(retries=False, timeout=5)
    user = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(user)) if user else None
    return urllib3.ProxyManager(proxy, proxy_headers=headers, retries=False, timeout=5)

"""Testing a webhook, and its list of deliveries."""

import json
from functools import partial

import pytest
from django.test import Client

from caching.errors import WarmsetError
from hub.actions import webhooks
from hub.actions.registry import STEPS
from hub.jobs import queue, running
from hub.models import Event, Job, Webhook
from hub.models.webhooks import Delivery
from tests.harness.api import api_as
from tests.harness.interruptions import before
from tests.harness.races import overlapping
from tests.harness.scripted import Scripted
from tests.harness.system import free_port


@pytest.fixture
def receiver(world):
    with Scripted(lambda request: (server.status, {"Location": request.path}, request.path.encode())) as server:
        server.status = 200
        webhooks.add_webhook(world.admin, "chat", f"{server.url}/hush-hush?key=hush-hush")
        yield server


def listed(world, name="chat"):
    return api_as(world.admin)("GET", f"webhooks/{name}/deliveries/").json()["results"]


def outcomes(world):
    return [(row["event"], row["status"], row["attempts"], row["http_status"], row["error"]) for row in listed(world)]


def emit(world, text="Full"):
    webhooks.emit(Event.NEARLY_FULL, world.cache, text)


def test_a_test_is_signed_and_tried_once_and_a_good_one_clears_the_failure(world, receiver):
    for receiver.status in (500, 204):
        job = webhooks.start_test(world.admin, "chat")
        world.work()
        job.refresh_from_db()
        assert bool(job.error) == bool(Webhook.objects.get().last_error) == (receiver.status == 500)
    assert outcomes(world) == [("test", "delivered", 1, 204, ""), ("test", "failed", 1, 500, "It answered 500.")]
    assert [request.headers["webhook-id"] for request in receiver.requests[::-1]] == [
        row["id"] for row in listed(world)
    ]
    assert json.loads(receiver.requests[0].body)["type"] == "test"
    assert receiver.requests[0].headers["webhook-signature"].startswith("v1,")


def test_retries_of_an_event_are_one_row_which_outlives_its_job(world, receiver):
    receiver.status = 503
    emit(world)
    world.work()
    assert outcomes(world) == [("nearly_full", "retrying", 3, 503, "It answered 503.")]
    receiver.status = 200
    world.work()
    Job.objects.filter(kind="webhook").delete()
    assert outcomes(world) == [("nearly_full", "delivered", 4, 200, "")]


def test_a_delivery_whose_job_has_ended_is_not_shown_as_retrying(world, receiver):
    receiver.status = 503
    emit(world)
    world.work()
    queue.fail(Job.objects.get(kind="webhook"), WarmsetError("workers_died", "They died."))
    assert outcomes(world)[0][1] == "failed"


def test_only_the_latest_are_kept(world, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "KEPT_DELIVERIES", 3)
    webhooks.add_webhook(world.admin, "quiet", receiver.url, ["ready"])
    webhooks.start_test(world.admin, "quiet")
    for number in range(5):
        emit(world, f"<{number}>")
    world.work()
    assert ([row["text"] for row in listed(world)], len(listed(world, "quiet"))) == (["<4>", "<3>", "<2>"], 1)


def test_neither_the_address_nor_the_reply_is_shown_or_stored(world, receiver):
    receiver.status = 302
    webhooks.add_webhook(world.admin, "down", f"http://127.0.0.1:{free_port()}/hush-hush")
    (browser := Client(SERVER_NAME="localhost")).force_login(world.admin)
    shown = ""
    for name in ("chat", "down"):
        webhooks.start_test(world.admin, name)
        world.work()
        shown += str(listed(world, name)) + browser.get(f"/admin/webhooks/{name}/deliveries/").text
    shown += str([*Job.objects.values(), *Delivery.objects.values()]) + browser.get("/audit/").text
    assert ("answered 302" in shown, "cannot be reached" in shown, "hush-hush" in shown) == (True, True, False)


def test_a_webhook_that_is_removed_meanwhile(world, receiver, monkeypatch):
    emit(world)
    before(monkeypatch, webhooks, "_post", lambda: webhooks.remove_webhook(world.admin, "chat"))
    attempt, test = world.work_until("webhook"), webhooks.start_test(world.admin, "chat")
    running.run(STEPS, attempt)
    world.work()
    test.refresh_from_db()
    assert (Delivery.objects.count(), attempt.finished, test.error["code"]) == (0, True, "not_found")


def test_the_webhook_lock_lets_a_removal_take_a_delivery_that_is_being_recorded(world, receiver):
    emit(world)
    deliver = partial(running.run, STEPS, world.work_until("webhook"))
    overlapping(deliver, partial(webhooks.remove_webhook, world.admin, "chat"))[1].result()
    assert (len(receiver.requests), Webhook.objects.count(), Delivery.objects.count()) == (1, 0, 0)

import json
from collections.abc import Callable

from django.db import IntegrityError, transaction
from django.utils.crypto import salted_hmac
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.encoders import JSONEncoder

from hub import crypto
from hub.errors import Conflict
from hub.models import Reply, User


def once(request: Request, user: User, respond: Callable[[], Response]) -> Response:
    """With an `Idempotency-Key`, a repeat gets the first answer. A refusal is not kept, so it can be tried again.

    The key is stored in the same transaction as the change, and a repeat that comes meanwhile waits on its row.
    """
    key = request.headers.get("Idempotency-Key")
    if not key:
        return respond()
    content = json.dumps([request.path, request.data], sort_keys=True)
    asked = salted_hmac(__name__, content, algorithm="sha256").hexdigest()
    with transaction.atomic():
        try:
            with transaction.atomic():
                reply = Reply.objects.create(user=user, key=crypto.fingerprint(key), request=asked)
        except IntegrityError:
            return _repeat(Reply.objects.get(user=user, key=crypto.fingerprint(key)), asked)
        response = respond()
        reply.sealed = crypto.seal([response.status_code, json.dumps(response.data, cls=JSONEncoder)])
        reply.save(update_fields=["sealed"])
    return response


def _repeat(reply: Reply, asked: str) -> Response:
    if reply.request != asked:
        raise Conflict("idempotency_key_reused", "This Idempotency-Key came with another request. Use a new key.")
    status, body = crypto.unseal(reply.sealed, "The first answer")
    return Response(json.loads(body), status=status)

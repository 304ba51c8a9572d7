from django.db import models

from hub.models.people import User


class Reply(models.Model):
    """The answer to a request with an `Idempotency-Key`, kept so that a repeat gets the same one.

    A row may also hold a caller's place in a list, which is likewise private and kept for a day.
    """

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.CharField(max_length=64)
    request = models.CharField(max_length=64)  # A keyed hash of its path and body.
    sealed = models.TextField(blank=True)  # Encrypted, since an answer can hold a token.
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_reply_per_key")]

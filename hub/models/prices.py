"""The prices with which reports turn traffic and space into money."""

from django.db import models


class Price(models.Model):
    """The prices from one hour on, until the next row's. The earliest row also covers all the time before it."""

    since = models.DateTimeField(unique=True)
    currency = models.CharField(max_length=3)
    egress_per_gb = models.DecimalField(max_digits=12, decimal_places=6)
    storage_per_gb_month = models.DecimalField(max_digits=12, decimal_places=6)

    class Meta:
        ordering = ["since"]

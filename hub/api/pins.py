from hub.actions import pins
from hub.api.base import View, operation, optional
from hub.api.placements import PlacementInput, PlacementSerializer, Seen


class PinInput(PlacementInput):
    reason = optional(1000)
    until = optional(help_text="A date such as 2031-03-03, a time in ISO 8601, or a duration such as 7d.")


class Pin(View):
    @operation("pin", body=PinInput, reply=PlacementSerializer)
    def post(self, **fields: str) -> Seen:
        """Warm a version, and keep it from being evicted."""
        placement, mount = pins.pin(self.actor, **fields)
        return Seen(placement, mount, hit=placement.is_ready)


class Unpin(View):
    @operation("unpin", body=PlacementInput, reply=PlacementSerializer)
    def post(self, **fields: str) -> Seen:
        placement = pins.unpin(self.actor, **fields)
        return Seen(placement, placement.mount_for(), hit=True)

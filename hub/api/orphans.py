"""Routes for what was left broken when someone lost their rights."""

from typing import Any

from rest_framework import serializers

from hub.actions.access import orphans
from hub.api.base import PageQuery, View, operation, page, page_of
from hub.models import Orphan, Scope
from hub.reads.orphans import seen_by

# The scope that it takes to deal with these directly.
_NEED_ADMIN_SCOPE = (Orphan.Kind.OWNERSHIP, Orphan.Kind.TOKEN, Orphan.Kind.S3_KEY)


class OrphanSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.ChoiceField(Orphan.Kind.choices)
    name = serializers.CharField()
    user = serializers.CharField(source="user.username", help_text="Whom it depended on.")
    detail = serializers.CharField()
    can_take_over = serializers.BooleanField()
    created_at = serializers.DateTimeField()


class Orphans(View):
    @operation("list_orphans", query=PageQuery, reply=page_of(OrphanSerializer))
    def get(self, **paging: int) -> Any:
        """List what was left broken when people lost their rights, and that you can deal with."""
        return page(seen_by(self.actor), **paging)


class OrphanView(View):
    def require_scope(self, orphan_id: int) -> None:
        if self.actor.token and orphans.find(self.actor, orphan_id).kind in _NEED_ADMIN_SCOPE:
            self.actor.token.require_scope(Scope.ADMIN)


class OneOrphan(OrphanView):
    @operation("dismiss_orphan", reply=OrphanSerializer)
    def delete(self, id: int) -> Orphan:
        """Dismiss an orphan, which removes a rule or follow. An ownership, token or key needs the scope `admin`."""
        self.require_scope(id)
        return orphans.dismiss(self.actor, id)


class TakeOver(OrphanView):
    @operation("take_over_orphan", reply=OrphanSerializer)
    def post(self, id: int) -> Orphan:
        """Make an orphan work again, in your name. An ownership, token or key needs the scope `admin`."""
        self.require_scope(id)
        return orphans.take_over(self.actor, id)

"""The client's methods that let other teams and other tools read datasets."""

from datetime import timedelta
from typing import Any

from warmset._client.base import BaseClient
from warmset._http import url_segment
from warmset._waiting import change_access
from warmset.results import NewS3Key, S3Key, Sharing


class AccessMethods(BaseClient):
    def s3_keys_create(
        self, *, name: str | None = None, expires: str | timedelta | None = None, user: str | None = None
    ) -> NewS3Key:
        """Create a key with which any S3 tool can read what you can.

        Args:
            name: A label that says what the key is for.
            expires: A duration such as "7d", or "never". The default is 90 days.
            user: A service account of your team, to create the key for.
        """
        return NewS3Key(self._hub.post("s3-keys/", name=name, expires=expires, user=user))

    def s3_keys_ls(self) -> list[S3Key]:
        """List S3 keys."""
        return list(map(S3Key, self._hub.rows("s3-keys/")))

    def s3_keys_rm(self, access_key_id: str) -> None:
        """Revoke an S3 key, and the links that it signed."""
        self._hub.send("DELETE", f"s3-keys/{url_segment(access_key_id)}/")

    def share(self, dataset: str, with_: str | None = None, *, group: int | str | None = None) -> Sharing:
        """Let a team, or "everyone", read a dataset, and wait until the caches enforce that.

        `group` is a POSIX group that contains all of its readers. With neither argument, only show who may read it.
        """
        if with_ is None and group is None:
            return self._sharing(self._hub.get("datasets/share/", dataset=dataset))
        audience = dataset.partition("/")[0] if with_ is None else with_
        group = None if group is None else str(group)
        return self._change_sharing("datasets/share/", dataset=dataset, audience=audience, group=group)

    def unshare(self, dataset: str, with_: str | None = None) -> Sharing:
        """Stop sharing a dataset with a team, or with anyone, and wait until the caches enforce that."""
        return self._change_sharing("datasets/unshare/", dataset=dataset, audience=with_)

    def _change_sharing(self, route: str, **request: str | None) -> Sharing:
        return self._sharing(change_access(self._hub, "POST", route, request, progress=self._progress))

    def _sharing(self, reply: dict[str, Any]) -> Sharing:
        for caution in reply["cautions"]:
            self._tell(f"Warning: {caution}")
        for dependent in reply.get("dependents", ()):
            self._tell(dependent)
        return Sharing(reply)

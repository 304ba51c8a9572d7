"""`client.env`: the variables that a shell needs to use this server. `up` writes it once the server is ready."""

import shlex
from contextlib import suppress
from pathlib import Path

from django.urls import reverse

from caching.io import disk
from hub import crypto
from hub.actions.access import sign_in, tokens
from hub.actions.first_start import LOCAL
from hub.models import Token, User

NO_ADMIN = (
    "The account admin is no longer an administrator, so no token or sign-in link was made. "
    "If you cannot sign in, run: warmset-server sign-in-link NAME"
)


class ClientEnv:
    def __init__(self, home: Path) -> None:
        self.path = home / "client.env"
        self._previous = home / ".client.env.previous"

    def withdraw(self) -> None:
        """Move the file aside, so that nobody takes the server for ready. `write` reuses the token in it."""
        with suppress(FileNotFoundError):
            self.path.replace(self._previous)

    def write(self, url: str, admin: User | None) -> str:
        """Write the file, and return a new sign-in link for `admin`. Without `admin`, no token or link is made.

        The previous start's token is reused if it still exists, so that shells which have it keep working.
        """
        token, link = self._previous_token(), ""
        held = admin.tokens.all() if admin else Token.objects.live()
        if not held.filter(fingerprint=crypto.fingerprint(token)).exists():
            token = tokens.create_token(admin, "client.env", expires="never")[1] if admin else ""
        if admin:
            # static/sign_in_link.js explains the fragment.
            link = url + reverse("sign-in-link", args=[sign_in.new_link(admin)]) + "#now"
        values = {"URL": url, "TOKEN": token, "CLUSTER": LOCAL, "LOGIN_URL": link}
        lines = "".join(f"export WARMSET_{name}={shlex.quote(value)}\n" for name, value in values.items() if value)
        disk.write_atomically(self.path, lines.encode(), 0o600)
        self._previous.unlink(missing_ok=True)
        return link

    def _previous_token(self) -> str:
        lines = self._previous.read_text().splitlines() if self._previous.exists() else []
        return next((line.partition("=")[2] for line in lines if line.startswith("export WARMSET_TOKEN=")), "")

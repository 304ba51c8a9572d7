"""Calling the pages and the API of a hub that runs in the test's own process."""

from django.test import Client

from hub.actions.access import people, teams, tokens
from hub.models import Team


class Visitor:
    def __init__(self, user):
        self.user, self._pages = user, Client(SERVER_NAME="localhost")
        self._pages.force_login(user)
        self._api = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {tokens.create_token(user)[1]}"})

    def page(self, address, body=None, status=200):
        """Return the page's text, with each run of white space as one space. A `body` is posted."""
        reply = self._pages.get(address, follow=True) if body is None else self._pages.post(address, body, follow=True)
        text = reply.getvalue().decode()
        assert reply.status_code == status, text
        return " ".join(text.split())

    def api(self, route, body=None, status=None, method=None):
        address, method = f"/api/v1/{route}", method or ("GET" if body is None else "POST")
        send = getattr(self._api, method.lower())
        reply = send(address) if body is None else send(address, body, "application/json")
        assert reply.status_code == status if status else reply.status_code < 300, reply.content
        return reply.json()


def visitor_in(world, team, role="member"):
    """A new person in a team that may use the cluster `local`."""
    if not Team.objects.filter(name=team).exists():
        teams.add_team(world.admin, team)
    teams.grant_cluster(world.admin, "local", team)
    return Visitor(people.add_user(world.admin, f"{team}-{role}", team, role)[0])

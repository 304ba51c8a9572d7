import os
import sys

import click

from warmset import _settings
from warmset._cli.output import Result, listing, reported, say, when
from warmset._http import Hub


@click.command()
@click.argument("url")
@click.option("--cluster", help="The cluster that this machine is in.")
@reported
def login(url: str, cluster: str | None) -> Result:
    """Save a hub's address and a token. It asks for the token, or takes WARMSET_TOKEN or standard input."""
    url = _settings.checked_url(url)
    token = os.environ.get("WARMSET_TOKEN", "") if os.environ.get("WARMSET_URL", url).rstrip("/") == url else ""
    if sys.stdin.isatty():
        token = click.prompt(f"Token (make one at {url}/account/)", hide_input=True, err=True)
    elif not token:
        token = sys.stdin.readline()
    settings = _settings.Settings(url, _settings.checked_token(token.strip()), cluster)
    me = Hub(settings).get("me/")
    return Result(me, [f"Signed in to {url} as {me['username']}. Saved in {_settings.save(settings)}"])


@click.group()
def team() -> None:
    """Teams, which own datasets and experiments."""


@team.command("add")
@click.argument("name")
@reported
def add_team(name: str) -> Result:
    """Add a team."""
    return Result(Hub().post("teams/", name=name), [f"Added team {name}."])


@team.command("ls")
@reported
def list_teams() -> Result:
    """List your teams."""
    return listing(Hub().rows("teams/"), {"TEAM": lambda row: row["name"]}, "You are in no team.")


@click.group()
def user() -> None:
    """People."""


@user.command("add")
@click.argument("username")
@click.option("--team", required=True)
@click.option("--role", type=click.Choice(["viewer", "member", "owner"]), default="member", show_default=True)
@reported
def add_user(username: str, team: str, role: str) -> Result:
    """Put a person in a team, and print their invitation link."""
    added = Hub().post("users/", username=username, team=team, role=role)
    link = added["invitation_url"]
    say(f"{username} is now {role} of {team}." + (" This link signs them in once, within 3 days:" if link else ""))
    return Result(added, [link] if link else [])


@click.group()
def token() -> None:
    """API tokens."""


@token.command("create")
@click.option("--user", help="For someone else. Administrators only.")
@click.option("--name", help="What it is for.")
@reported
def create_token(user: str | None, name: str | None) -> Result:
    """Print a new token. It is not shown again."""
    created = Hub().post("tokens/", user=user, name=name)
    return Result(created, [created["token"]])


@token.command("ls")
@reported
def list_tokens() -> Result:
    """List tokens."""
    columns = {
        "ID": lambda row: row["id"],
        "USER": lambda row: row["user"],
        "NAME": lambda row: row["name"],
        "LAST USED": lambda row: when(row["last_used_at"]),
    }
    return listing(Hub().rows("tokens/"), columns, "No tokens.")


@token.command("revoke")
@click.argument("token_id", metavar="ID", type=click.IntRange(1))
@reported
def revoke_token(token_id: int) -> Result:
    """End a token at once."""
    Hub().send("DELETE", f"tokens/{token_id}/")
    return Result({"id": token_id}, [f"Revoked token {token_id}."])


COMMANDS = [login, team, user, token]

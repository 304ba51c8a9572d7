import os
import sys
from typing import Any

import click

from warmset import _settings
from warmset._cli.output import Result, listing, reported, say, segment, when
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
def user() -> None:
    """People and service accounts."""


@user.command("add")
@click.argument("username")
@click.option("--team", required=True)
@click.option("--role", type=click.Choice(["viewer", "member", "owner"]), default="member", show_default=True)
@click.option("--service", is_flag=True, help="An account for a program. It has tokens, and cannot sign in.")
@reported
def add_user(username: str, team: str, role: str, service: bool) -> Result:
    """Put someone in a team, or change their role. A new person gets an invitation link."""
    added = Hub().post("users/", username=username, team=team, role=role, service=service)
    say(f"{username} is now {role} of {team}.")
    return _invitation(added)


@user.command("invite")
@click.argument("username")
@reported
def invite(username: str) -> Result:
    """Print a new link for someone who lost theirs, or their password."""
    return _invitation(Hub().post(f"users/{segment(username)}/invitation/"))


@user.command("ls")
@reported
def list_users() -> Result:
    """List the people in your teams."""
    columns = {
        "USER": lambda row: row["username"],
        "KIND": lambda row: "administrator" if row["is_admin"] else "service" if row["is_service"] else "person",
        "ROLES": lambda row: ", ".join(f"{role} of {team}" for team, role in row["roles"].items()),
    }
    return listing(Hub().rows("users/"), columns, "Nobody.")


@user.command("set")
@click.argument("username")
@click.option("--admin/--no-admin", default=None, help="Appoint or dismiss an administrator.")
@reported
def change_user(username: str, admin: bool | None) -> Result:
    """Change an account."""
    if admin is None:
        raise click.UsageError("Give --admin or --no-admin.")
    changed = Hub().send("PATCH", f"users/{segment(username)}/", {"is_admin": admin})
    return Result(changed, [f"{username} is {'now' if admin else 'no longer'} an administrator."])


@user.command("rm")
@click.argument("username")
@click.option("--team", help="Only from this team.")
@reported
def remove_user(username: str, team: str | None) -> Result:
    """Remove someone from the hub. Their sessions, tokens and pins end at once."""
    Hub().send("DELETE", f"{f'teams/{segment(team)}/members' if team is not None else 'users'}/{segment(username)}/")
    return Result({"username": username, "team": team}, [f"Removed {username} from {team or 'the hub'}."])


def _invitation(added: dict[str, Any]) -> Result:
    if link := added["invitation_url"]:
        say("This link signs them in once, within 3 days:")
    return Result(added, [link] if link else [])


@click.group()
def token() -> None:
    """API tokens."""


@token.command("create")
@click.option("--user", help="For a service account of your team; administrators can name anyone.")
@click.option("--name", help="What it is for.")
@click.option(
    "--scope",
    type=click.Choice(["read", "run", "write", "admin"]),
    help="Each includes those before it, and none exceeds its user's roles. [default: admin]",
)
@click.option("--expires", metavar="DURATION", help="Or `never`. [default: 90d]")
@reported
def create_token(**request: str | None) -> Result:
    """Print a new token. It is not shown again."""
    created = Hub().send("POST", "tokens/", request)
    say(f"Its scope is {created['scope']}, and it expires: {when(created['expires_at']) or 'never'}.")
    return Result(created, [created["token"]])


@token.command("ls")
@reported
def list_tokens() -> Result:
    """List tokens."""
    columns = {
        "ID": lambda row: row["id"],
        "USER": lambda row: row["user"],
        "NAME": lambda row: row["name"],
        "SCOPE": lambda row: row["scope"],
        "EXPIRES": lambda row: when(row["expires_at"]) or "never",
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


COMMANDS = [login, user, token]

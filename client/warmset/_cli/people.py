"""The `login`, `user` and `token` commands."""

import os
import sys
from typing import Any

import click

from warmset import _settings
from warmset._cli import complete, handovers
from warmset._cli.output import Result, listing, local_time, print_message, prints_result
from warmset._http import Hub, url_segment


@click.command()
@click.argument("url")
@click.option("--cluster", help="The cluster that this machine is in.", shell_complete=complete.clusters)
@prints_result
def login(url: str, cluster: str | None) -> Result:
    """Save a hub's address and your token on this machine.

    On a terminal it asks for the token. Otherwise it takes WARMSET_TOKEN, or a line of standard input.

    \b
    Example:
      warmset login https://warmset.example.com --cluster dgx
    """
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
    """Manage people and service accounts.

    \b
    Example:
      warmset user add ada --team vision
    """


@user.command("add")
@click.argument("username")
@click.option("--team", required=True, help="The team to add them to.", shell_complete=complete.teams)
@click.option(
    "--role",
    type=click.Choice(["viewer", "member", "owner"]),
    default="member",
    show_default=True,
    help="Their role in the team.",
)
@click.option("--service", is_flag=True, help="Create a service account, which has tokens but cannot sign in.")
@handovers.handover_options
@prints_result
def add_user(username: str, team: str, role: str, service: bool, hand_to: str | None, dry_run: bool) -> Result:
    """Add someone to a team, or change their role.

    For a new person, this prints an invitation link. --hand-to and --dry-run are for lowering a role.

    \b
    Example:
      warmset user add ada --team vision --role owner
    """
    terms = {"hand_to": hand_to, "dry_run": dry_run}
    added = Hub().send("POST", "users/", {"username": username, "team": team, "role": role, "service": service} | terms)
    lines = handovers.report(added, hand_to, dry_run)
    if dry_run:
        return Result(added, [f"{username} would be {role} of {team}. Nothing was changed.", *lines])
    print_message("\n".join([f"{username} is now {role} of {team}.", *lines]))
    return _invitation_result(added)


@user.command("invite")
@click.argument("username")
@prints_result
def invite(username: str) -> Result:
    """Print a new sign-in link for someone.

    Use it when they have lost their invitation or their password.

    \b
    Example:
      warmset user invite ada
    """
    return _invitation_result(Hub().post(f"users/{url_segment(username)}/invitation/"))


@user.command("ls")
@prints_result
def list_users() -> Result:
    """List the people in your teams.

    \b
    Example:
      warmset user ls
    """
    columns = {
        "USER": lambda row: row["username"],
        "KIND": lambda row: "administrator" if row["is_admin"] else "service" if row["is_service"] else "person",
        "ROLES": lambda row: ", ".join(f"{role} of {team}" for team, role in row["roles"].items()),
    }
    return listing(Hub().rows("users/"), columns, "Nobody.")


@user.command("set")
@click.argument("username")
@click.option("--admin/--no-admin", default=None, help="Whether the user is an administrator of the hub.")
@handovers.handover_options
@prints_result
def change_user(username: str, admin: bool | None, hand_to: str | None, dry_run: bool) -> Result:
    """Make someone an administrator, or undo that.

    \b
    Example:
      warmset user set ada --admin
    """
    if admin is None:
        raise click.UsageError("Give --admin or --no-admin.")
    request = {"is_admin": admin, "hand_to": hand_to, "dry_run": dry_run}
    changed = Hub().send("PATCH", f"users/{url_segment(username)}/", request)
    done = f"{username} is {'now' if admin else 'no longer'} an administrator."
    planned = f"{username} would {'' if admin else 'not '}be an administrator. Nothing was changed."
    return Result(changed, [planned if dry_run else done, *handovers.report(changed, hand_to, dry_run)])


@user.command("rm")
@click.argument("username")
@click.option("--team", help="Only remove them from this team.", shell_complete=complete.teams)
@click.option("--keep-out", is_flag=True, help="With --team: keep single sign-on from adding them to it again.")
@handovers.handover_options
@prints_result
def remove_user(username: str, team: str | None, keep_out: bool, hand_to: str | None, dry_run: bool) -> Result:
    """Remove someone from the hub, or from one team.

    Removing them from the hub ends their sessions and tokens at once. Unless you hand them over, their pins end too,
    and their rules and follows stop.

    \b
    Example:
      warmset user rm ada --dry-run
      warmset user rm ada --team vision --hand-to bob
    """
    request = {"team": team, "keep_out": keep_out, "hand_to": hand_to, "dry_run": dry_run}
    reply = Hub().send("POST", f"users/{url_segment(username)}/removal/", request)
    what = f"{username} from {team or 'the hub'}"
    headline = f"This would remove {what}. Nothing was changed." if dry_run else f"Removed {what}."
    return Result({"username": username, "team": team} | reply, [headline, *handovers.report(reply, hand_to, dry_run)])


for _command in handovers.ORPHAN_COMMANDS:
    user.add_command(_command)


def _invitation_result(added: dict[str, Any]) -> Result:
    if link := added["invitation_url"]:
        print_message("This link signs them in once, within 3 days:")
    return Result(added, [link] if link else [])


@click.group()
def token() -> None:
    """Create, list and revoke API tokens.

    \b
    Example:
      warmset token create --name laptop
    """


@token.command("create")
@click.option("--user", help="Create it for a service account of your team. An administrator can name anyone.")
@click.option("--name", help="A label that says what the token is for.")
@click.option(
    "--scope",
    type=click.Choice(["read", "run", "write", "admin"]),
    help="What it may do. Each scope includes the earlier ones, and none exceeds its user's roles. [default: admin]",
)
@click.option("--expires", metavar="DURATION", help="How long it lasts, or `never`. [default: 90d]")
@prints_result
def create_token(**request: str | None) -> Result:
    """Create a token and print it.

    The token is never shown again.

    \b
    Example:
      warmset token create --scope read --expires 7d
    """
    created = Hub().send("POST", "tokens/", request)
    print_message(f"Its scope is {created['scope']}, and it expires: {local_time(created['expires_at']) or 'never'}.")
    return Result(created, [created["token"]])


@token.command("ls")
@prints_result
def list_tokens() -> Result:
    """List tokens.

    \b
    Example:
      warmset token ls
    """
    columns = {
        "ID": lambda row: row["id"],
        "USER": lambda row: row["user"],
        "NAME": lambda row: row["name"],
        "SCOPE": lambda row: row["scope"],
        "EXPIRES": lambda row: local_time(row["expires_at"]) or "never",
        "LAST USED": lambda row: local_time(row["last_used_at"]),
    }
    return listing(Hub().rows("tokens/"), columns, "No tokens.")


@token.command("revoke")
@click.argument("token_id", metavar="ID", type=click.IntRange(1))
@prints_result
def revoke_token(token_id: int) -> Result:
    """Revoke a token at once.

    \b
    Example:
      warmset token revoke 12
    """
    Hub().send("DELETE", f"tokens/{token_id}/")
    return Result({"id": token_id}, [f"Revoked token {token_id}."])


COMMANDS = [login, user, token]

"""Pages and dialogs for teams and their members."""

from contextlib import suppress
from typing import Any

from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render

from caching.errors import WarmsetError
from hub.actions.access import people, teams
from hub.actions.access.handovers import Handover
from hub.models import Role, Team, Token, User
from hub.web import fields, handovers
from hub.web.base import Request, action, admin_action, page, paged
from hub.web.dialogs import Done, Outcome, ask
from hub.web.people import invitation

_ROLES = {
    "viewer": "Viewer: browses and runs",
    "member": "Member: also publishes, warms and pins",
    "owner": "Owner: also people, sharing and deletion",
}


@page
def team_list(request: Request) -> HttpResponse:
    found = Team.objects.filter(id__in=Team.objects.visible_to(request.user)).annotate(size=Count("memberships"))
    rows = paged(request, found.order_by("name").prefetch_related("grants__cluster", "sources"))
    return render(request, "teams/list.html", {"page": rows})


@page
def team(request: Request, name: str) -> HttpResponse:
    found = Team.objects.visible_to(request.user).prefetch_related("grants__cluster", "sources").named(name)
    members = paged(request, found.memberships.select_related("user").order_by("user__username"))
    tokens = Token.objects.visible_to(request.user).filter(user__is_service=True, user__memberships__team=found)
    context: dict[str, Any] = {"team": found, "page": members, "tokens": tokens.select_related("user")[:100]}
    if request.user.has_role(found, Role.OWNER):
        context["kept_out"] = User.objects.filter(kept_out_of=found, deleted_at=None).order_by("username")[:100]
    return render(request, "teams/team.html", context | {"sso_groups": sorted(found.sso_groups.items())})


@admin_action
def add(request: Request) -> HttpResponse:
    def do(name: str) -> Done:
        return Done(
            f"Added team {teams.add_team(request.user, name).name}. Next, grant it a cluster.", f"/teams/{name}/"
        )

    return ask(request, "Add a team", do, {"name": fields.text("Name")}, button="Add team", back="/teams/")


@admin_action
def group(request: Request, name: str) -> HttpResponse:
    found = Team.objects.named(name)

    def do(group: str) -> Outcome:
        return teams.change_team(request.user, found.name, group=group)[1] or Done(f"Changed team {found.name}.")

    form = {
        "group": fields.optional(
            "Group number", "As getent group shows it on the nodes. Empty for none.", initial=found.gid
        )
    }
    lead = "Only this group can then read the team's cached datasets. Other users, root too, lose them at once."
    return ask(request, f"POSIX group of {found.name}", do, form, button="Save", back=_back(found), lead=lead)


@admin_action
def sso_group(request: Request, name: str) -> HttpResponse:
    found = Team.objects.named(name)

    def do(group: str, role: str) -> Done:
        teams.change_team(request.user, found.name, sso_groups={group: role})
        return Done(f"Changed team {found.name}.")

    form = {
        "group": fields.text("Provider's group"),
        "role": fields.choice("Role", _ROLES | {"none": "None"}, initial="member"),
    }
    lead = "It takes effect for each person at their next single sign-on."
    return ask(request, f"Map a group to {found.name}", do, form, button="Save", back=_back(found), lead=lead)


@action
def add_member(request: Request, name: str) -> HttpResponse:
    found = _owned(request.user, name)
    typed, role = request.POST.get("username", "").strip(), request.POST.get("role", "")
    if role in _ROLES and (member := found.memberships.filter(user__username__iexact=typed).first()):
        preview = Handover(dry_run=True)
        with suppress(WarmsetError):  # The form shows it.
            people.add_user(request.user, typed, found.name, role, handover=preview)
        if preview.affected:
            return redirect(f"{_back(found)}members/{member.user.username}/role/?to={role}")

    def do(username: str, role: str, service: bool) -> Outcome:
        handover = Handover()
        user, secret = people.add_user(request.user, username, found.name, role, service=service, handover=handover)
        message = handovers.summary(f"{user.username} is now {role} of {found.name}.", handover)
        return invitation(request, user, secret) if secret else Done(message)

    form = {
        "username": fields.text("User name", "A new name gets an invitation link. One in the team gets the new role."),
        "role": fields.choice("Role", _ROLES, initial="member"),
        "service": fields.flag("Service account", "For a program. It has tokens, and cannot sign in."),
    }
    title = "Change role in" if "role" in request.GET else "Add someone to"
    return ask(request, f"{title} {found.name}", do, form, button="Save", back=_back(found))


@action
def change_role(request: Request, name: str, username: str) -> HttpResponse:
    """Confirm the lower role that `?to=` names. `add_member` leads here if something depends on the present one."""
    found = _owned(request.user, name)
    user, role = people.member(found, username).user, request.GET.get("to", "")
    if role not in _ROLES:
        raise WarmsetError("invalid_role", "This link names no role. Open the team's page, and choose Change role.")

    def do(handover: Handover) -> str:
        people.add_user(request.user, user.username, found.name, role, handover=handover, with_link=False)
        return f"{user.username} is now {role} of {found.name}."

    title = f"Make {user.username} {role} of {found.name}"
    return handovers.ask(request, title, user, do, button="Change role", back=_back(found), team=found, danger=True)


@action
def remove_member(request: Request, name: str, username: str) -> HttpResponse:
    found = _owned(request.user, name)
    user, form = people.member(found, username).user, {}

    def do(handover: Handover, keep_out: bool = False) -> str:
        people.remove_member(request.user, user.username, found.name, keep_out=keep_out, handover=handover)
        return f"Removed {user.username} from {found.name}."

    if people.sign_on_may_return(user, found):
        hint = "Single sign-on then gives them no role here, until someone adds them again."
        form["keep_out"] = fields.flag("Keep them out", hint, initial=True)
    if user.is_service:
        lead = "The account is closed, and its tokens and S3 keys end at once."
    elif user.is_admin:
        lead = "As an administrator, they still see and may change everything in the team."
    else:
        lead = "They lose the team's private datasets at once. Their name stays on what they did."
    title, after = f"Remove {user.username} from {found.name}", "/teams/" if user == request.user else ""
    options: dict[str, Any] = {"team": found, "after": after, "lead": lead, "danger": True}
    return handovers.ask(request, title, user, do, form, button="Remove", back=_back(found), **options)


def _owned(user: User, name: str) -> Team:
    found = Team.objects.visible_to(user).named(name)
    user.require_role(found, Role.OWNER, "manage a team's people")
    return found


def _back(team: Team) -> str:
    return f"/teams/{team.name}/"

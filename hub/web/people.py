"""The administrator's page of people, and its dialogs."""

from django.http import HttpResponse
from django.shortcuts import render

from hub.actions.access import people
from hub.actions.access.handovers import Handover
from hub.models import User
from hub.origins import link_for
from hub.web import fields, handovers
from hub.web.base import Request, admin_action, admin_page, filters, paged
from hub.web.dialogs import Secret, ask

_BACK = "/admin/people/"


def invitation(request: Request, user: User, secret: str) -> Secret:
    return Secret(f"Send {user.username} this link. It signs them in once, within 3 days.", link_for(request, secret))


@admin_page
def people_list(request: Request) -> HttpResponse:
    chosen = filters(request, "q")
    rows = paged(request, User.objects.with_roles_for(request.user).filter(username__icontains=chosen["q"]))
    return render(request, "admin/people.html", {"page": rows, "chosen": chosen})


@admin_action
def invite(request: Request, username: str) -> HttpResponse:
    return ask(
        request,
        f"A sign-in link for {username}",
        lambda: invitation(request, *people.invite(request.user, username)),
        button="Make link",
        back=_BACK,
        lead="For someone who lost their invitation or their password. It replaces their earlier links.",
    )


@admin_action
def change(request: Request, username: str) -> HttpResponse:
    user = User.objects.named(username, seen_by=request.user)

    def do(handover: Handover, is_admin: bool = False) -> str:
        people.set_admin(request.user, user.username, is_admin, handover=handover)
        return f"{user.username} is {'now' if is_admin else 'not'} an administrator."

    form = {"is_admin": fields.flag("Administrator", "Sees and may change everything.", initial=user.is_admin)}
    heading = "What depends on their being an administrator" if user.is_admin else ""
    return handovers.ask(request, f"Change {user.username}", user, do, form, button="Save", back=_BACK, heading=heading)


@admin_action
def remove(request: Request, username: str) -> HttpResponse:
    user = User.objects.named(username, seen_by=request.user)

    def do(handover: Handover) -> str:
        people.remove_user(request.user, user.username, handover=handover)
        return f"Removed {user.username}."

    lead = "Their sessions, tokens, S3 keys and roles end at once. Their name stays on what they did."
    if user.sso_identity:
        lead += " Single sign-on does not bring them back."
    title = f"Remove {user.username}"
    return handovers.ask(request, title, user, do, button="Remove", back=_BACK, lead=lead, danger=True)

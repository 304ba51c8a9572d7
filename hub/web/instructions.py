"""Instructions for the few next steps that no page can take."""

from django.http import HttpResponse
from django.shortcuts import render

from hub.web.base import Request, page


@page
def terminal_tasks(request: Request) -> HttpResponse:
    return render(request, "help.html")

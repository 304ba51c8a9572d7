from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from hub.models import Experiment, Run
from hub.web.base import Request, paged, signed_in

_RECENT_RUNS = 25


@require_safe
@signed_in
def experiment_list(request: Request) -> HttpResponse:
    context = {
        "page": paged(request, Experiment.objects.visible_to(request.user).detailed_for(request.user)),
        "runs": Run.objects.visible_to(request.user).detailed()[:_RECENT_RUNS],
    }
    return render(request, "experiments.html", context)

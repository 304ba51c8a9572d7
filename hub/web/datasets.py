from typing import Any

from django.db.models import Prefetch, Value
from django.db.models.functions import Concat
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from caching.errors import WarmsetError
from hub.actions import placements
from hub.models import Cluster, Dataset, Placement, Role
from hub.reads import datasets as reads
from hub.web.base import Request, paged, signed_in

_FILES_PER_PAGE = 200


@require_safe
@signed_in
def dataset_list(request: Request) -> HttpResponse:
    search = request.GET.get("q", "").strip()[:200]
    datasets = Dataset.objects.visible_to(request.user).select_related("team").with_latest()
    page = paged(request, datasets.alias(full=Concat("team__name", Value("/"), "name")).filter(full__icontains=search))
    ready = Placement.objects.filter(version__dataset__in=[dataset.id for dataset in page], state=Placement.State.READY)
    cached = set(ready.values_list("version__dataset", "cache__name"))
    rows = [(dataset, sorted(cache for owner, cache in cached if owner == dataset.id)) for dataset in page]
    return render(request, "datasets.html", {"page": page, "rows": rows, "search": search})


@require_http_methods(["GET", "HEAD", "POST"])
@signed_in
def dataset(request: Request, team: str, name: str) -> HttpResponse:
    """A POST caches a version. htmx asks for one version's placements, by `?version=`."""
    visible = Dataset.objects.visible_to(request.user)
    found = visible.named(f"{team}/{name}")
    context: dict[str, Any] = {"dataset": found}
    ref = f"{found.full_name}@v{request.GET.get('version', '')}"
    if request.method == "POST":
        try:
            placements.warm(request.user, ref, cluster=request.POST.get("cluster"))
        except WarmsetError as error:
            if not request.htmx:
                raise
            context["refusal"] = error.detail
        if not request.htmx:
            return redirect("dataset", team, name)
    present = Prefetch("placements", Placement.objects.present().detailed().order_by("cache__name"), "present")
    versions = found.versions.filter(deleted_at=None).select_related("created_by").prefetch_related("tags", present)
    if request.htmx and "version" in request.GET:
        context["version"] = versions.get(id=visible.resolve(ref).id)
        return render(request, "fragments/version_placements.html", context)
    context |= {
        "page": paged(request, versions),
        "clusters": list(Cluster.objects.filter(mounts__cache__draining=False).distinct()),
        "may_warm": request.user.has_role(found.team, Role.MEMBER),
    }
    return render(request, "dataset.html", context)


@require_safe
@signed_in
def files(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = Dataset.objects.visible_to(request.user).resolve(f"{team}/{name}@v{number}")
    segments = [segment for segment in request.GET.get("folder", "").split("/") if segment]
    trail = [(segment, "/".join(segments[: depth + 1]) + "/") for depth, segment in enumerate(segments)]
    folder = trail[-1][1] if trail else ""
    children, following = reads.children(
        version, folder=folder, after=request.GET.get("after", ""), limit=_FILES_PER_PAGE
    )
    context = {"version": version, "folder": folder, "trail": trail, "children": children, "following": following}
    return render(request, "files.html", context)

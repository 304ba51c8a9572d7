"""Pages for background jobs."""

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render

from caching.errors import WarmsetError
from caching.units import count, format_size
from hub.models import Job
from hub.models.jobs import CANCELLED, ROUTINE
from hub.web.base import Request, filters, page, paged
from hub.web.dialogs import Done, finish

_KINDS = sorted(
    [
        "adopt",
        "advise",
        "evict",
        "fill",
        "follow",
        "import",
        "keep",
        "output",
        "pack",
        "prune",
        "push",
        "remove",
        "scrub",
        "split",
        "subset",
        "verify",
        *ROUTINE,
    ]
)


@page
def job_list(request: Request) -> HttpResponse:
    chosen = filters(request, "kind", "state")
    found = Job.objects.visible_to(request.user).matching(kind=chosen["kind"]).shown_as(chosen["state"])
    jobs = paged(request, found.prefetch_related("user", "cache"))
    context = {"page": jobs, "chosen": chosen, "kinds": _KINDS, "states": [*Job.State.values, CANCELLED]}
    return render(request, "jobs/list.html", context | {"in_progress": any(not job.finished_at for job in jobs)})


@page
def job(request: Request, id: int) -> HttpResponse:
    """Show a job. htmx polls this view, and leaves it when the job ends with no result that needs reading."""
    found = Job.objects.numbered_for(request.user, id)
    if request.headers.get("Accept") == "application/json":  # The upload form waits for its job.
        if found.error:
            raise WarmsetError(found.error["code"], found.error["detail"])
        return JsonResponse({"finished": bool(found.finished_at), "waiting_for": bool(found.waiting_for)})
    if (request.htmx or "follow" in request.GET) and found.state == Job.State.DONE and (done := _short_result(found)):
        return finish(request, done, found.get_absolute_url())
    return render(request, "jobs/progress.html" if request.htmx else "jobs/job.html", {"job": found})


def _short_result(job: Job) -> Done | None:
    """Return a one-line message for a finished job, or None if its result needs the job's own page."""
    result = job.result or {}
    if job.kind in ("import", "push", "subset") and not result["skipped"] and "\n" not in result["warning"]:
        facts = f"{count(result['files'], 'file')}, {format_size(result['bytes'])}"
        news = f"Made {result['ref']}: {facts}." if result["created"] else f"Nothing changed since {result['ref']}."
        if job.args.get("check_names") and not result["created"]:
            news += " To remove files, upload the rest without “Keep the files of the latest version”."
        return Done(f"{news} {result['warning']}", f"/datasets/{result['ref'].partition('@')[0]}/")
    if job.kind == "evict":
        return Done(f"Evicted {'the packs of ' * ('packs' in result)}{result['ref']} from {result['cache']}.")
    if job.kind == "probe" and "warnings" in result:  # It has saved a change.
        return Done(" ".join([result["detail"], *result["warnings"]]), "/admin/sources/")
    if job.kind == "webhook" and job.subject:
        return Done(result["detail"], f"/admin/webhooks/{job.subject}/deliveries/")
    if job.kind == "prune" and job.args.get("approved") is not None and not job.args["dry_run"] and job.cache:
        what = f"quota of {job.args['quota']['team']} on" if job.args["quota"] else "policy of"
        later = f" It will evict {count(len(result['later']), 'version')} later." if result["later"] else ""
        return Done(f"The {what} {job.cache.name} is applied.{later}", job.cache.get_absolute_url())
    if job.kind == "advise" and job.cache:
        return Done(result["recommendation"], f"{job.cache.get_absolute_url()}advice/?job={job.id}")
    if job.kind == "keep":
        return Done(f"{result['ref']} is in the store, and no longer needs its source.")
    if job.kind == "check" and job.cache and not job.cache.capacity_warning:
        return Done(f"Cache {job.cache.name} is checked.", job.cache.get_absolute_url())
    return Done("The change is in force on every cache.") if job.kind == "access" else None

from csp.decorators import csp_update
from django.urls import path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiJsonRenderer2, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation

from hub.api import (
    caches,
    datasets,
    evictions,
    experiments,
    imports,
    jobs,
    people,
    pins,
    placements,
    pushes,
    runs,
    sources,
    usage,
    webhooks,
)

_schema = SpectacularAPIView.as_view(
    renderer_classes=[OpenApiJsonRenderer2, OpenApiJsonRenderer, OpenApiYamlRenderer],
    content_negotiation_class=DefaultContentNegotiation,
)
_reference = csp_update({"style-src": ["'self'", "'unsafe-inline'"]})(
    SpectacularSwaggerSplitView.as_view(url_name="schema")
)

urlpatterns = [
    path("schema/", _schema, name="schema"),
    path("docs/", _reference, name="api-reference"),
    path("me/", people.Me.as_view()),
    path("teams/", people.Teams.as_view()),
    path("users/", people.Users.as_view()),
    path("tokens/", people.Tokens.as_view()),
    path("tokens/<int:id>/", people.OneToken.as_view()),
    path("sources/", sources.Sources.as_view()),
    path("sources/<name:name>/", sources.OneSource.as_view()),
    path("sources/<name:name>/grants/", sources.SourceGrants.as_view()),
    path("datasets/", datasets.Datasets.as_view()),
    path("versions/", datasets.Versions.as_view()),
    path("versions/resolve/", datasets.Resolve.as_view()),
    path("versions/files/", datasets.Files.as_view()),
    path("versions/diff/", datasets.Diff.as_view()),
    path("versions/tags/", datasets.Tags.as_view()),
    path("versions/keep/", evictions.Keep.as_view()),
    path("versions/delete/", datasets.DeleteVersion.as_view()),
    path("datasets/delete/", datasets.DeleteDataset.as_view()),
    path("imports/", imports.Imports.as_view()),
    path("pushes/", pushes.Pushes.as_view()),
    path("pushes/<int:id>/pages/<int:number>/", pushes.Page.as_view()),
    path("pushes/<int:id>/contents/", pushes.Contents.as_view()),
    path("pushes/<int:id>/contents/<sha256:sha256>/<int:number>/", pushes.Part.as_view()),
    path("pushes/<int:id>/commit/", pushes.Commit.as_view()),
    path("jobs/<int:id>/", jobs.OneJob.as_view()),
    path("clusters/", caches.Clusters.as_view()),
    path("caches/", caches.Caches.as_view()),
    path("caches/<name:name>/", caches.OneCache.as_view()),
    path("caches/<name:name>/check/", caches.Check.as_view()),
    path("caches/<name:name>/prune/", evictions.Prune.as_view()),
    path("caches/<name:name>/evictions/", evictions.History.as_view()),
    path("caches/<name:name>/quotas/", caches.Quotas.as_view()),
    path("placements/", placements.Placements.as_view()),
    path("placements/path/", placements.Paths.as_view()),
    path("placements/preview/", placements.Preview.as_view()),
    path("placements/cancel/", placements.Cancel.as_view()),
    path("placements/pin/", pins.Pin.as_view()),
    path("placements/unpin/", pins.Unpin.as_view()),
    path("placements/evict/", evictions.Evict.as_view()),
    path("placements/verify/", evictions.Verify.as_view()),
    path("placements/<int:id>/", placements.OnePlacement.as_view()),
    path("experiments/", experiments.Experiments.as_view()),
    path("runs/", runs.Runs.as_view()),
    path("runs/<int:id>/", runs.OneRun.as_view()),
    path("runs/<int:id>/heartbeat/", runs.Heartbeat.as_view()),
    path("runs/<int:id>/finish/", runs.Finish.as_view()),
    path("usage/", usage.Figures.as_view()),
    path("webhooks/", webhooks.Webhooks.as_view()),
    path("webhooks/<name:name>/", webhooks.OneWebhook.as_view()),
]

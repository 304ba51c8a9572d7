from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from hub.web import caches, datasets, experiments, people, placements

urlpatterns = [
    path("", caches.overview, name="overview"),
    path("datasets/", datasets.dataset_list, name="datasets"),
    path("datasets/<name:team>/<name:name>/", datasets.dataset, name="dataset"),
    path("datasets/<name:team>/<name:name>/v<int:number>/", datasets.files, name="files"),
    path("placements/", placements.placement_list, name="placements"),
    path("caches/<name:name>/", caches.cache, name="cache"),
    path("experiments/", experiments.experiment_list, name="experiments"),
    path("account/", people.account, name="account"),
    path("account/tokens/", people.create_token, name="create-token"),
    path("account/tokens/<int:id>/revoke/", people.revoke_token, name="revoke-token"),
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    path("sign-in/<slug:secret>/", people.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
]

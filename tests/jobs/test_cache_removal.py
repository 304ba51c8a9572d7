"""Removing a cache that still holds data, and using its folder again."""

from hub.actions.caches import caches, pins, rules
from hub.actions.catalog import tags
from hub.actions.runs import experiments, runs
from hub.models import AuditEntry, Cache, Placement
from tests.harness.system import read_tree
from tests.harness.visitors import Visitor

FILES = {"a": b"one", "b/c": b"two"}


def test_the_dialog_lists_what_depends_on_the_cache_and_the_log_counts_what_was_forgotten(world):
    admin, ref = Visitor(world.admin), world.ready(FILES).version.ref
    assert "What depends on it" not in admin.page("/caches/local/remove/")
    tags.tag_version(world.admin, ref, "gold")
    rules.add(world.admin, "default/data@gold", ["local"])
    pins.pin(world.admin, ref)
    experiments.bind(world.admin, "default/plan", {"train": ref}, "local")
    run = runs.start_run(world.admin, data={"train": ref}).run
    Placement.objects.update(hold="Its source has changed.")

    of_its_data = [f"the last copy of {ref}", f"Run {run.id} of admin holds a lease", f"{ref} is pinned by admin"]
    of_its_cluster = ["A rule keeps default/data@gold warm on local", "Experiment default/plan has no other cache"]
    page = admin.page("/caches/local/remove/")
    assert [text for text in of_its_data + of_its_cluster if text not in page] == []
    world.add_cache("second")
    page = admin.page("/caches/local/remove/")
    assert [text for text in of_its_data + of_its_cluster if text in page] == of_its_data

    admin.page("/caches/local/remove/", {"force": "on"})
    assert AuditEntry.objects.get(action="cache.remove").details == {"force": True, "versions": 1, "pins": 2}


def test_a_folder_with_forgotten_versions_is_refused_until_they_are_moved_away(world):
    placement = world.ready(FILES)
    caches.remove_cache(world.admin, "local", force=True)

    def add_again():
        _, job = caches.add_cache(world.admin, "again", cluster="local", root=str(world.root), capacity="1GB")
        world.work()
        job.refresh_from_db()
        return job.error

    error = add_again()
    assert (error["code"], str(placement.tree) in error["detail"]) == ("root_in_use", True)
    assert (Cache.objects.active().count(), read_tree(placement.tree)) == (0, FILES)
    world.root.rename(world.folder / "moved")
    assert add_again() is None
    again = world.warm(placement.version.ref)
    world.work()
    assert read_tree(again.tree) == FILES

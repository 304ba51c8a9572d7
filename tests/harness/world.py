"""A hub in the test's own process. The test plays the workers, so that it can stop one at an exact point."""

from datetime import timedelta

from django.utils import timezone

from hub.actions import caches, first_start, imports, placements, sources, tending
from hub.actions.steps import STEPS
from hub.jobs import running
from hub.models import Cache, Cluster, Job, Slice
from tests.harness.caches import leftovers, space_in_trees
from tests.harness.system import write_tree


class World:
    def __init__(self, folder):
        self.folder = folder
        self.admin = first_start.ensure_defaults(folder)
        self.cache = first_start.open_local_cache(folder)
        self.root = folder / "cache"
        sources.add_source(self.admin, "data", str(folder / "data"))

    def version(self, files, dataset="default/data", **options):
        url = write_tree(self.folder / "data" / str(len(list(self.folder.glob("data/*")))), files)
        return self.imported(str(url), dataset, **options)

    def add_lake(self, lake, key="first-key"):
        keys = {"access_key_id": key, "secret_access_key": "secret"}
        sources.add_source(self.admin, "lake", lake.url(), endpoint=lake.endpoint, keys=keys)

    def set_keys(self, key):
        sources.change_source(self.admin, "lake", keys={"access_key_id": key, "secret_access_key": "secret"})

    def imported(self, url, dataset="default/data", **options):
        job = imports.start_import(self.admin, dataset, url, **options)
        self.work()
        job.refresh_from_db()
        return job.result["ref"]

    def warm(self, ref, **where):
        return placements.warm(self.admin, ref, **where)[0]

    def work(self):
        """Until every slice is done, or waits for something that no worker can bring about."""
        for _ in range(3):
            while attempt := running.claim():
                running.run(STEPS, attempt)
            if not Slice.objects.filter(state="pending").update(not_before=timezone.now()):
                return

    def ready(self, files, dataset="default/data"):
        placement = self.warm(self.version(files, dataset))
        self.work()
        placement.refresh_from_db()
        assert placement.is_ready
        return placement

    def configure(self, **changes):
        caches.change_cache(self.admin, "local", **changes)

    def prune(self):
        tending.start_prune(self.admin, "local")
        self.work()

    def work_until(self, step):
        """Returns the claimed attempt at that step, not yet run."""
        while (attempt := running.claim()).slice.step != step:
            running.run(STEPS, attempt)
        return attempt

    def give_up_on_workers(self):
        Slice.objects.update(heartbeat_at=timezone.now() - timedelta(hours=1))
        running.requeue_stalled()

    def lose_patience(self):
        """As if the jobs that wait out a failure had done so for a day."""
        Job.objects.exclude(failing_since=None).update(failing_since=timezone.now() - timedelta(days=1))
        self.work()

    def tend(self):
        Cache.objects.update(tended_at=None)
        tending.start_due_tending()
        self.work()

    def add_site(self, name, cluster="local"):
        if not Cluster.objects.filter(name=cluster).exists():
            caches.add_cluster(self.admin, cluster)
        cache, _ = caches.add_cache(self.admin, name, cluster=cluster, root=str(self.folder / name), capacity="1GB")
        self.work()
        return cache

    def assert_accounted(self):
        self.cache.refresh_from_db()
        assert leftovers(self.root) == []
        assert (self.cache.used_bytes, self.cache.reserved_bytes) == (space_in_trees(self.root), 0)

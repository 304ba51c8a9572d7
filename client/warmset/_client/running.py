"""The client's methods that prepare, start and list runs."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, overload

from warmset import _settings
from warmset._client.base import AnyPath, BaseClient, OneOrMore, as_list
from warmset._errors import local_file_errors
from warmset._reading.stream import Stream, stream
from warmset._running.run import Run, run
from warmset._running.use import use
from warmset.results import Experiment, RunInfo, SweepExperiment

T = TypeVar("T")


class RunningMethods(BaseClient):
    def bind(self, experiment: str, data: Mapping[str, str], *, cluster: str | None = None) -> Experiment:
        """Bind an experiment, named `team/name`, to versions by alias and to a cluster. This starts caching them."""
        clusters: dict[str, Any] = {"cluster": cluster, "default_cluster": self._hub.settings.cluster}
        bound = self._hub.post("experiments/", name=experiment, data=dict(data), **clusters)
        for warning in bound.get("warnings", ()):
            self._tell(f"Warning: {warning}")
        return Experiment(bound)

    def experiment_ls(self, *, archived: bool = False) -> list[Experiment]:
        """List the experiments that are in use, or the archived ones."""
        return list(map(Experiment, self._hub.rows("experiments/", archived="true" if archived else None)))

    def experiment_rename(self, experiment: str, new_name: str, *, free_old_names: bool = False) -> Experiment:
        """Rename an experiment within its team. Runs still find it by its old names, unless those are freed."""
        request: dict[str, Any] = {"name": experiment, "new_name": new_name, "free_old_names": free_old_names}
        return Experiment(self._hub.post("experiments/rename/", **request))

    def experiment_archive(self, experiment: str) -> Experiment:
        """Hide an experiment from the lists, and refuse new runs of it. The runs that have started go on."""
        return Experiment(self._hub.post("experiments/archive/", name=experiment))

    def experiment_unarchive(self, experiment: str) -> Experiment:
        """Put an archived experiment back in use."""
        return Experiment(self._hub.post("experiments/unarchive/", name=experiment))

    def sweep(
        self, experiment: str, data: Mapping[str, OneOrMore], *, clusters: OneOrMore = (), wait: bool = False
    ) -> list[SweepExperiment]:
        """Bind an experiment for each combination of each alias's versions and the clusters, and start caching."""
        request: dict[str, Any] = {"name": experiment, "data": {alias: as_list(refs) for alias, refs in data.items()}}
        request |= {"clusters": as_list(clusters), "default_cluster": self._hub.settings.cluster}
        experiments = self._hub.post("experiments/sweep/", **request)["experiments"]
        for bound in experiments if wait else ():
            bound["data"] = {alias: self._wait_until_ready(placement) for alias, placement in bound["data"].items()}
        return list(map(SweepExperiment, experiments))

    @overload
    def runs(self, *, limit: int = 20, leasing: str | None = None) -> list[RunInfo]: ...

    @overload
    def runs(self, id: int) -> RunInfo: ...

    def runs(self, id: int | None = None, *, limit: int = 20, leasing: str | None = None) -> list[RunInfo] | RunInfo:
        """List the most recent runs, or those that lease the version `leasing`. Or return the run with this id."""
        if id is not None:
            return RunInfo(self._hub.get(f"runs/{int(id)}/"))
        return list(map(RunInfo, islice(self._hub.rows("runs/", limit=min(limit, 1000), leasing=leasing), limit)))

    def end(self, id: int) -> RunInfo:
        """End a run for all its nodes, and release its leases. This stops no process."""
        return RunInfo(self._hub.post(f"runs/{int(id)}/end/"))

    @local_file_errors()
    def publish(self, folder: AnyPath) -> RunInfo:
        """Resume the upload of a run's output. The error that stopped the upload names the folder."""
        from warmset._running import outputs

        return RunInfo(outputs.resume(self._hub, Path(folder).absolute(), self._tell))

    def run(self, **options: Any) -> AbstractContextManager[Run]:
        """Run one stage of a pipeline on this hub. It takes the arguments of `warmset.run`."""
        return self._entered(run(**{"progress": self._progress, **options}))

    def use(self, ref: str, **options: Any) -> AbstractContextManager[Path]:
        """Cache a version from this hub, and yield its folder. It takes the arguments of `warmset.use`."""
        return self._entered(use(ref, **{"progress": self._progress, **options}))

    def stream(self, ref: str, **options: Any) -> Stream:
        """Iterate over the files of a version on this hub. It takes the arguments of `warmset.stream`."""
        with _settings.overridden(self._hub.settings):
            return stream(ref, **options)

    @contextmanager
    def _entered(self, context: AbstractContextManager[T]) -> Iterator[T]:
        """Enter a context with this client's settings. The code within the block keeps the default ones."""
        with ExitStack() as stack:
            with _settings.overridden(self._hub.settings):
                value = stack.enter_context(context)
            yield value

"""The client of warmset, a dataset hub with a managed NFS cache.

    warmset.Client().import_("vision/pets", "s3://lake/pets")

    with warmset.use("vision/pets@v3") as folder:
        ...

    for file in warmset.stream("vision/pets@v3", shuffle=True):
        file.path, file.read()

The names in `__all__`, here, in `warmset.results`, in `warmset.torch` and in `warmset.mlflow`, are the public
interface. The other modules are private.
"""

from typing import TYPE_CHECKING

from warmset import results
from warmset._errors import WarmsetError
from warmset._reading.stream import File, Sample, Stream, stream
from warmset._running.run import Run, run
from warmset._running.use import use
from warmset._version import Version, version

if TYPE_CHECKING:
    from warmset._client import Client
else:

    def __getattr__(name: str) -> object:
        """Import `Client` at its first use, because it needs the HTTP library, which is slow to import."""
        if name != "Client":
            raise AttributeError(f"module 'warmset' has no attribute {name!r}")
        from warmset._client import Client

        return Client


__all__ = [
    "Client",
    "File",
    "Run",
    "Sample",
    "Stream",
    "Version",
    "WarmsetError",
    "results",
    "run",
    "stream",
    "use",
    "version",
]

"""The client of warmset, a dataset hub with a managed NFS cache.

    with warmset.use("vision/pets@v3") as folder:
        ...

    for file in warmset.stream("vision/pets@v3", shuffle=True):
        file.path, file.read()

The names in `__all__`, here and in `warmset.torch`, are the public interface. The other modules are private.
"""

from warmset._errors import WarmsetError
from warmset._stream import File, Stream, stream
from warmset._use import use

__all__ = ["File", "Stream", "WarmsetError", "stream", "use"]

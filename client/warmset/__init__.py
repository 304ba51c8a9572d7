"""The client of warmset, a dataset hub with a managed NFS cache.

    with warmset.use("vision/pets@v3") as folder:
        ...

The names in `__all__` are the public interface. Modules that start with an underscore are private.
"""

from warmset._errors import WarmsetError
from warmset._use import use

__all__ = ["WarmsetError", "use"]

"""A backup's description and keys. It needs no Django, since a restore reads the keys before that is set up."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from caching import disk
from caching.errors import WarmsetError, show

FORMAT = 1
DESCRIPTION = "backup.json"


@dataclass(frozen=True, repr=False)
class Description:
    made_at: str
    migration: str
    catalog: str  # The name of its file.
    catalog_sha256: str
    keys: dict[str, str]  # By their variables' names, without WARMSET_.


def write(folder: Path, description: Description) -> None:
    disk.write_atomically(
        folder / DESCRIPTION, json.dumps({"format": FORMAT, **asdict(description)}, indent=2).encode(), 0o600
    )


def read(folder: Path) -> Description:
    try:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        if fields.pop("format") != FORMAT:
            raise newer(folder)
        return Description(**fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        detail = f"{show(str(folder))} holds no readable {DESCRIPTION}. Give the folder of a backup that finished."
        raise WarmsetError("not_a_backup", detail) from None


def newer(folder: Path) -> WarmsetError:
    return WarmsetError("unknown_format", f"A newer warmset-server made {show(str(folder))}. Upgrade this one first.")

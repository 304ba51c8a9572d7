"""Keeping a working copy's state in step with the hub and the version that it came from."""

from typing import Any

from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._waiting import poll
from warmset._working_copy.state import State, unusable


def find_version(hub: Hub, ref: str) -> dict[str, Any] | None:
    try:
        return dict(hub.get("versions/resolve/", ref=ref))
    except WarmsetError as error:
        if error.code not in ("not_found", "forbidden"):
            raise
    return None


def dataset_of(ref: str) -> str:
    return ref.strip().partition("@")[0].lower()


def number_of(ref: str) -> int:
    return int(ref.rpartition("@v")[2])


def is_older(ref: str, other: str) -> bool:
    return dataset_of(ref) == dataset_of(other) and number_of(ref) < number_of(other)


def has_version(hub: Hub, ref: str, digest: str) -> bool:
    found = find_version(hub, ref)
    return bool(found and found["digest"] == digest)


def sources(state: State) -> dict[str, str]:
    """Return the digests, by ref, of versions that between them had all the tracked files."""
    current = {state.fact("ref"): state.fact("digest")} if state.fact("ref") else {}
    return dict(state.fact("earlier") or {}) | current


def require_same_hub(hub: Hub, state: State) -> None:
    """Raise if the copy came from another hub. One hub may have several addresses, so its version decides then."""
    url, ref = state.fact("hub"), state.fact("ref")
    if url not in (None, hub.settings.url) and not has_version(hub, ref, state.fact("digest")):
        cause = f"holds {ref} of the hub at {url}, and the hub at {hub.settings.url} does not have that version"
        raise unusable(state.top, cause, "Set WARMSET_URL to the first")


def follow_rename(hub: Hub, state: State) -> None:
    """If the copy's dataset has been renamed, record its versions under the new name."""
    old = dataset_of(state.fact("ref") or "")
    if not old or not (latest := find_version(hub, old)) or dataset_of(latest["ref"]) == old:
        return
    new = latest["ref"].partition("@")[0]

    def renamed(ref: str) -> str:
        return new + "".join(ref.partition("@")[1:]) if dataset_of(ref) == old else ref

    earlier = {renamed(ref): digest for ref, digest in (state.fact("earlier") or {}).items()}
    unfinished = [renamed(dataset).lower() for dataset in state.fact("unfinished") or ()]
    got = renamed(state.fact("got") or "")
    state.set_facts(
        ref=renamed(state.fact("ref")), earlier=earlier or None, unfinished=unfinished or None, got=got or None
    )
    state.db.commit()


def settle_push(hub: Hub, state: State) -> None:
    """If a push was interrupted around its commit, ask the hub how it ended, and record that."""
    if not (pending := state.fact("push")):
        return
    try:
        job = hub.get(f"pushes/{pending}/commit/")["job"]
    except WarmsetError as error:
        if error.code not in ("not_found", "forbidden"):
            raise
        job = None  # It has expired, or is someone else's. The hub accepts a change that it already has.
    if job:
        job = next(each for each in poll(hub, f"jobs/{job['id']}/", job) if each["state"] in ("done", "failed"))
    record_push(hub, state, job["result"] if job and not job["error"] else None)


def record_push(hub: Hub, state: State, made: dict[str, Any] | None) -> None:
    """End the pending push. If it made or found the version `made`, its changes are no longer local."""
    db = state.db
    if made:
        has_changes = db.execute("SELECT 1 FROM pushed").fetchone()
        db.execute("DELETE FROM files WHERE path IN (SELECT path FROM pushed)")
        db.execute("INSERT INTO files SELECT path, size, sha256, NULL, stamp FROM pushed WHERE sha256 NOT NULL")
        if has_changes or dataset_of(made["ref"]) != dataset_of(state.fact("ref")):
            if made["merged"] or made["parent"] != state.fact("ref"):  # It may lack files that the folder still has.
                state.set_facts(earlier=sources(state))
            state.set_facts(hub=hub.settings.url, ref=made["ref"], digest=made["digest"])
    db.execute("DELETE FROM pushed")
    state.set_facts(push=None)
    db.commit()

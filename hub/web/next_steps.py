"""Turning the terminal commands in an error's text into links to the pages that do the same.

An error has one text, which the API returns and jobs store. It names its next step as a command.
"""

import re
from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from hub.names import NAME


@dataclass(frozen=True)
class _Step:
    command: str  # A pattern for the command's start. Its groups fill in the address.
    label: str
    address: str
    admin: bool = False
    dialog: bool = True


def _page(command: str, label: str, address: str, *, admin: bool = False) -> _Step:
    return _Step(command, label, address, admin, dialog=False)


_DATASET = f"(?P<dataset>{NAME}/{NAME})"
_VERSION = rf"{_DATASET}@v(?P<number>\d+)"
_CACHE, _TEAM, _SOURCE = (f"(?P<{kind}>{NAME})" for kind in ("cache", "team", "source"))
_ON_CACHE = f"{_VERSION}(?: --cache {_CACHE})?"
_PLACEMENT = "?ref={dataset}@v{number}&cache={cache}"

# The first step that matches is used.
_STEPS = [
    _Step(f"warm {_VERSION} --packed", "Cache on cluster", "/placements/warm/?ref={dataset}@v{number}&packed=on"),
    _Step(f"warm {_VERSION}", "Cache on cluster", "/placements/warm/?ref={dataset}@v{number}"),
    _Step(f"evict {_ON_CACHE}", "Evict", f"/placements/evict/{_PLACEMENT}"),
    _Step(f"verify {_ON_CACHE}", "Verify", f"/placements/verify/{_PLACEMENT}"),
    _Step(f"cancel {_ON_CACHE}", "Stop caching", f"/placements/cancel/{_PLACEMENT}"),
    _page("evict|pin|status", "Placements", "/placements/"),
    _Step(f"keep {_VERSION}", "Save to store", "/datasets/{dataset}/v{number}/keep/"),
    _page("keep", "Save to store", "/datasets/"),
    _Step(f"unfollow {_DATASET}", "Stop following", "/datasets/{dataset}/unfollow/"),
    _Step(f"share {_DATASET}", "Share", "/datasets/{dataset}/share/"),
    _page(f"unshare {_DATASET}", "Access", "/datasets/{dataset}/access/"),
    _page(f"versions {_DATASET}", "Versions", "/datasets/{dataset}/versions/"),
    _Step(f"undelete {_VERSION}", "Undelete", "/datasets/{dataset}/undelete/?version={number}"),
    _Step(f"undelete {_DATASET}", "Undelete", "/datasets/{dataset}/undelete/"),
    _page(rf"diff {_VERSION} \S+", "Compare", "/datasets/{dataset}/compare/?old={number}"),
    _page(f"files {_VERSION}", "Files", "/datasets/{dataset}/v{number}/"),
    _Step(
        f"rule rm {_DATASET}@(?P<tag>{NAME}) --cluster (?P<cluster>{NAME})",
        "Remove rule",
        "/datasets/{dataset}/rule/remove/?tag={tag}&cluster={cluster}",
    ),
    _page("ls|follows|unfollow|files|rule|split|undelete", "Datasets", "/datasets/"),
    _page(f"bind {_DATASET}", "Open the experiment", "/experiments/{dataset}/"),
    _Step(f"experiment unarchive {_DATASET}", "Unarchive", "/experiments/{dataset}/unarchive/"),
    _Step(f"experiment rename {_DATASET}", "Rename", "/experiments/{dataset}/rename/?free_old_names=on"),
    _page(f"runs --leasing {_VERSION}", "Runs that lease it", "/runs/?leasing={dataset}@v{number}"),
    _Step("bind", "New experiment", "/experiments/new/"),
    _Step(f"experiment rename (?P<experiment>{NAME}/{NAME})", "Rename", "/experiments/{experiment}/rename/"),
    _page("runs", "Runs", "/runs/"),
    _Step(f"cache add NAME --cluster (?P<cluster>{NAME})", "Add a cache", "/admin/caches/add/?cluster={cluster}", True),
    _Step(f"cache set {_CACHE} --trusted", "Change export", "/caches/{cache}/export/", True),
    _Step(f"cache set {_CACHE}", "Change policy", "/caches/{cache}/policy/", True),
    _Step(f"cache drain {_CACHE}", "Change policy", "/caches/{cache}/policy/?draining=on", True),
    _Step(f"cache quota {_CACHE} {_TEAM}", "Set a quota", "/caches/{cache}/quota/?team={team}", True),
    _Step(f"cache rm {_CACHE}", "Remove cache", "/caches/{cache}/remove/", True),
    _Step(f"cache restore-marker {_CACHE}", "Restore the marker", "/caches/{cache}/restore-marker/", True),
    _page("cache ls|cache route", "Caches", "/caches/"),
    _Step("source add", "Add a source", "/admin/sources/add/", True),
    _page(f"source set {_SOURCE} --cache", "Give a site its own keys", "/help/#site-keys"),
    _Step(f"source set {_SOURCE}", "Change source", "/admin/sources/{source}/change/", True),
    _Step(f"source test {_SOURCE}", "Test source", "/admin/sources/{source}/test/", True),
    _Step(f"source rm {_SOURCE}", "Remove source", "/admin/sources/{source}/remove/", True),
    _page("source ls", "Sources", "/admin/sources/", admin=True),
    _Step("grant TEAM --source", "Grant a source", "/admin/sources/grant/", True),
    _Step("grant TEAM --cluster", "Grant a cluster", "/admin/clusters/grant/", True),
    _Step(f"team set {_TEAM} --group", "Set the group", "/teams/{team}/group/", True),
    _Step("team add", "Add a team", "/admin/teams/add/", True),
    _page("team ls|user ls|cluster ls", "Teams", "/teams/"),
    _page("token ls|s3-keys", "Account", "/account/"),
    _page("webhook ls", "Webhooks", "/admin/webhooks/", admin=True),
    # No page can do these, so they lead to instructions.
    _page("push", "Upload from a terminal", "/help/#push"),
    _page("get", "Download from a terminal", "/help/#get"),
    _page("worker", "Start a worker", "/help/#worker"),
    _page("apt-get install", "Install the NFS tools", "/help/#nfs-tools"),
]

# Flags in a text, and the labels of the fields that stand for them.
_FIELDS = {
    "use --force": "tick “Force”",
    "use --no-test": "tick “Save without testing”",
    "with --copy": "with “Copy the files into the hub's store”",
    "`import --copy`": "import, with “Copy the files into the hub's store”,",
    "import --copy": "an import with “Copy the files into the hub's store”",
    "--extract --copy": "“Extract zip and tar files” and “Copy the files into the hub's store”",
    "--extract": "“Extract zip and tar files”",
    "--skip-invalid": "“Skip what cannot be a file”",
    "--include": "“Only these”",
    "--list": "list",
    "--column": "“The list's column of addresses”",
    "--name-column": "“The list's column of file names”",
    "--credentials ambient": "“The workers' own role”",
    "--credentials anonymous": "“None: it is public”",
    "--pair-by": "“Pair files by”",
    "--table": "“Table”",
    "--file-column": "“The table's columns of files”",
    "--shared": "“Shared files”",
    "--sample": "“Sample”",
    "--seed": "“Seed”",
    "--via": "“Workers that can list it”",
    "--nfs-version": "“NFS version”",
    # No page has a field for this one.
    "with `cache_up_to` (or --stream --cache-up-to SIZE)": "if its run sets a limit on how much is cached",
    "Lower `cache_up_to`": "Lower the run's limit on how much is cached",
    "`cache_up_to`": "a limit on how much is cached",
}

SIGN_IN_AGAIN = "Sign in in a new tab"
_PROGRAM = "(?:warmset|warmset-server|sudo) "
_FOUND = re.compile(
    r"(?P<file>^  .*)"  # An indented line names a user's file, and is left as it is.
    rf"|(?P<sign_in>{SIGN_IN_AGAIN})|(?P<import_again>[Ii]mport again)"
    rf"|(?P<lead>(?:(?<=See them )|(?<=See yours ))with |[Rr]un:? )?(?:`{_PROGRAM}(?P<quoted>[^`\n]+)`"
    rf"|(?:(?<=: )|(?<=\()){_PROGRAM}(?P<bare>.+?)(?=\.?$|\. |\)))"
    rf"|(?<![\w-])(?P<flag>{'|'.join(map(re.escape, _FIELDS))})(?![\w-])"
    r"|(?<= )`(?P<code>[^`\n]+)`(?![\w`])",
    re.MULTILINE,
)
_LEADS = {"with ": "under ", "Run: ": "Next: ", "Run ": "Use ", "run: ": "use ", "run ": "use "}


def with_links(text: str, user: Any) -> SafeString:
    """Return the text as HTML, with a link for each command. A step that the user may not take is only named."""
    text, parts, end = str(text), [], 0
    for found in _FOUND.finditer(text):
        parts += [escape(text[end : found.start()]), _replacement(found, user) or escape(found[0])]
        end = found.end()
    return mark_safe("".join([*parts, escape(text[end:])]))  # Every part is escaped.


def _replacement(found: re.Match[str], user: Any) -> str | None:
    if found["sign_in"]:
        return format_html('<a class="step" href="/sign-in/" target="_blank">{}</a>', SIGN_IN_AGAIN)
    if found["import_again"]:
        version = re.search(_VERSION, found.string.partition("\n")[0])  # Later lines name files.
        if not (version and getattr(user, "is_a_member", False)):
            return None
        address = f"{reverse('import')}?again={version[0]}"
        return format_html('<a class="step" href="{}" data-dialog>{}</a>', address, found[0])
    if found["flag"]:
        return escape(_FIELDS[found["flag"]])
    if found["code"]:
        return format_html("<code>{}</code>", found["code"])
    if not (command := found["quoted"] or found["bare"]):
        return None
    if command == "keep" and (version := re.search(_VERSION, found.string)):
        command = f"keep {version[0]}"
    for step in _STEPS:
        if arguments := re.match(rf"(?:{step.command})(?!\S)", command):
            return _LEADS.get(found["lead"], "") + _link(step, arguments.groupdict(""), user)
    return None


def _link(step: _Step, arguments: dict[str, str], user: Any) -> str:
    if step.admin and not getattr(user, "is_admin", False):
        return format_html("“{}” (for administrators)", step.label)
    address = step.address.format(**arguments)
    return format_html('<a class="step" href="{}"{}>{}</a>', address, " data-dialog" * step.dialog, step.label)

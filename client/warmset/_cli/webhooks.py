import click

from warmset._cli.output import Result, listing, reported, say, segment
from warmset._http import Hub


@click.group()
def webhook() -> None:
    """Addresses that are told what happens, such as a Slack channel's."""


@webhook.command("add")
@click.argument("name")
@click.argument("url")
@click.option(
    "--event",
    "events",
    multiple=True,
    help="ready, failed, expiring, evicted, nearly_full or last_copy. [default: all]",
)
@reported
def add(name: str, url: str, events: tuple[str, ...]) -> Result:
    """Add a webhook, and print the secret that signs its deliveries."""
    added = Hub().post("webhooks/", name=name, url=url, events=events)
    say(f"Added webhook {name}. This secret signs its deliveries, and is not shown again:")
    return Result(added, [added["secret"]])


@webhook.command("ls")
@reported
def list_webhooks() -> Result:
    """List webhooks."""
    columns = {
        "WEBHOOK": lambda row: row["name"],
        "HOST": lambda row: row["host"],
        "EVENTS": lambda row: ",".join(row["events"]),
        "LAST ERROR": lambda row: row["last_error"],
    }
    return listing(Hub().rows("webhooks/"), columns, "No webhooks.")


@webhook.command("rm")
@click.argument("name")
@reported
def remove(name: str) -> Result:
    """Remove a webhook."""
    Hub().send("DELETE", f"webhooks/{segment(name)}/")
    return Result({"name": name}, [f"Removed webhook {name}."])


COMMANDS = [webhook]

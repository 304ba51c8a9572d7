"""The `webhook` commands."""

import click

from warmset._cli.output import Result, listing, local_time, print_message, prints_result
from warmset._http import Hub, url_segment
from warmset._waiting import run_job


@click.group()
def webhook() -> None:
    """Send events to other services, such as Slack.

    \b
    Example:
      warmset webhook add chat https://chat.example.com/hook
    """


@webhook.command("add")
@click.argument("name")
@click.argument("url")
@click.option(
    "--event",
    "events",
    multiple=True,
    help="An event to send: ready, failed, expiring, evicted, nearly_full or last_copy. Can be repeated. [default: "
    "all]",
)
@prints_result
def add(name: str, url: str, events: tuple[str, ...]) -> Result:
    """Add a webhook, and print its signing secret.

    \b
    Example:
      warmset webhook add chat https://chat.example.com/hook --event failed
    """
    added = Hub().post("webhooks/", name=name, url=url, events=events)
    print_message(f"Added webhook {name}. This secret signs its deliveries, and is not shown again:")
    return Result(added, [added["secret"]])


@webhook.command("ls")
@prints_result
def list_webhooks() -> Result:
    """List webhooks.

    \b
    Example:
      warmset webhook ls
    """
    columns = {
        "WEBHOOK": lambda row: row["name"],
        "HOST": lambda row: row["host"],
        "EVENTS": lambda row: ",".join(row["events"]),
        "LAST ERROR": lambda row: row["last_error"],
    }
    return listing(Hub().rows("webhooks/"), columns, "No webhooks.")


@webhook.command("test")
@click.argument("name")
@prints_result
def test(name: str) -> Result:
    """Send a test message to a webhook.

    A worker sends it once. The command exits with 1 if the receiver does not accept it.

    \b
    Example:
      warmset webhook test chat
    """
    found = run_job(Hub(), f"webhooks/{url_segment(name)}/test/", f"Testing {name}")
    return Result(found, [found["detail"]])


@webhook.command("deliveries")
@click.argument("name")
@prints_result
def deliveries(name: str) -> Result:
    """List a webhook's latest 100 deliveries.

    \b
    Example:
      warmset webhook deliveries chat
    """
    columns = {
        "AT": lambda row: local_time(row["at"]),
        "EVENT": lambda row: row["event"],
        "STATUS": lambda row: row["status"],
        "ATTEMPTS": lambda row: row["attempts"],
        "ERROR": lambda row: row["error"],
    }
    return listing(Hub().rows(f"webhooks/{url_segment(name)}/deliveries/"), columns, "No deliveries.")


@webhook.command("rm")
@click.argument("name")
@prints_result
def remove(name: str) -> Result:
    """Remove a webhook.

    \b
    Example:
      warmset webhook rm chat
    """
    Hub().send("DELETE", f"webhooks/{url_segment(name)}/")
    return Result({"name": name}, [f"Removed webhook {name}."])


COMMANDS = [webhook]

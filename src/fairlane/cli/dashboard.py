"""`fairlane dashboard`."""

from typing import Annotated

from typer import Option

from fairlane.app import App
from fairlane.cli.screen import Screen
from fairlane.cli.target import on_store
lazy from fairlane.web import serve

Port = Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")]


@on_store
def dashboard(
    app: App,
    screen: Screen,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Port = 8765,
    token: Annotated[str | None, Option(envvar="FAIRLANE_TOKEN", help="What visitors must give.")] = None,
    read_only: Annotated[bool, Option("--read-only", help="Allow no changes.")] = False,
) -> None:
    """Serve the dashboard and the HTTP API."""

    def announce(url: str) -> None:
        screen.show({"url": url}, f"The dashboard of {app.url} is at {url}", "Stop it with Ctrl-C.")

    serve(app, host=host, port=port, token=token, read_only=read_only, ready=announce)

"""The web server: the page's files, and a route for each function of `exploring` and `editing`."""

import mimetypes
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any, get_type_hints

import uvicorn
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cskspec.errors import CskspecError
from cskspec.report.html import render_html
from cskspec.studio import GRACE_SECONDS, editing, exploring
from cskspec.studio.guard import HOSTS, SameOrigin
from cskspec.studio.queries import bad_request
from cskspec.studio.session import Session

PAGE = Path(__file__).with_name("page")
MAX_REQUEST_BYTES = 8 * 2**20

# The report has a policy of its own. The sandbox gives it another origin, so that it cannot call the studio.
_REPORT_HEADERS = {"Content-Security-Policy": "sandbox allow-scripts; frame-ancestors 'none'"}


@contextmanager
def serving(session: Session, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(make_app(session), log_config=None, lifespan="off", ws="none", proxy_headers=False)
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="server", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(GRACE_SECONDS)


def make_app(session: Session) -> Starlette:
    def report(_request: Request) -> Response:
        if not session.compiled:
            return PlainTextResponse("Nothing has been compiled yet.", 404)
        return HTMLResponse(render_html(session.compiled.report), headers=_REPORT_HEADERS)

    mimetypes.add_type("text/javascript", ".js")  # Windows may register it as plain text, which no browser runs
    routes = [
        *(_route(function, session) for function in (*exploring.CALLS, *editing.CALLS)),
        Route("/report", report),
        Mount("/bokeh", StaticFiles(packages=[("bokeh", "server/static/js")])),
        Mount("/", StaticFiles(directory=PAGE, html=True)),
    ]
    middleware = [Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS), Middleware(SameOrigin)]
    return Starlette(routes=routes, middleware=middleware, max_body_size=MAX_REQUEST_BYTES)


def _route(function: Callable[[Session, Any], object], session: Session) -> Route:
    """`POST /api/NAME`: the body is the function's `query`, and the reply is its result or its diagnostics."""
    query_type = get_type_hints(function)["query"]

    def call(body: bytes) -> Response:
        try:
            with session.tasks.shown():
                return _json(function(session, query_type.model_validate_json(body)))
        except ValidationError as error:
            first = error.errors()[0]
            return _refusal(bad_request(f"{'.'.join(map(str, first['loc'])) or 'the request'}: {first['msg']}"))
        except CskspecError as error:
            return _refusal(error)

    async def endpoint(request: Request) -> Response:
        # No other site can send this type without the server's leave, which it never gives.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            return _refusal(bad_request("the request is not application/json"), 415)
        return await run_in_threadpool(call, await request.body())

    return Route(f"/api/{function.__name__}", endpoint, methods=["POST"])


def _refusal(error: CskspecError, status: int = 400) -> Response:
    return _json({"problems": error.diagnostics}, status)


def _json(content: object, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")

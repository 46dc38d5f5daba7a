"""What keeps other sites' pages out. The server has no secret, so it trusts only its own page and local programs."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any other name may be one that a site has pointed at loopback. The port is free, so that a tunnel works.
HOSTS = ("127.0.0.1", "localhost")

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src-elem 'self' 'unsafe-inline'",  # Bokeh styles its shadow roots so. A style can run and load nothing
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class SameOrigin:
    """Refuses what a browser sends for another site, and tells it to run nothing but the studio's own files."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = PlainTextResponse("The studio answers only its own page.", 403)
        await (self._app if _is_our_own(scope) else refusal)(scope, receive, send_guarded)


def _is_our_own(scope: Scope) -> bool:
    """A link from elsewhere may open the page, which by itself changes nothing."""
    headers = Headers(scope=scope)
    own = f"http://{headers.get('host')}"
    is_page = scope["method"] == "GET" and scope["path"] == "/"
    is_same_site = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    return headers.get("origin", own) == own and (is_same_site or is_page)

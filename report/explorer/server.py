"""The explorer's server. It answers only its own pages, on this machine."""

import asyncio
import json
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ...common import UserError
from ...common.limits import LARGEST_REQUEST
from ..script_data import to_json
from .routes import ROUTES, Live, Request

HOST = "127.0.0.1"
OWN_NAMES = (HOST, "localhost")  # at any port, so that a tunnel works
SECONDS = 30.0  # for each of a request's headers, its body and its answer
SLOW = (
    "That is taking over {:g} seconds. The model is still working on it, and other questions "
    "must wait. Ask it again to get its answer."
)
BUSY = (
    "The model is still working on an earlier question, so it has not begun this one. "
    "Try again later, or restart the explorer."
)
HEADERS = {
    "Cache-Control": "no-cache",  # the same address may later serve another run
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",  # stops other sites from loading our data
    "X-Content-Type-Options": "nosniff",
}
TYPES = {
    ".css": "text/css; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}


@contextmanager
def listening(port: int) -> Iterator[socket.socket]:
    """Take the port first, so that a busy one is reported before any work is done."""
    try:
        bound = socket.create_server((HOST, port))
    except OSError as error:
        raise UserError(f"Cannot listen on port {port}. Choose another with --port.") from error
    with bound:
        yield bound


@contextmanager
def serving(bound: socket.socket, files: dict[str, Path], live: Live) -> Iterator[str]:
    """Serve `files` and the routes from another thread, and yield the address."""
    with ThreadPoolExecutor(1) as thread, _event_loop() as run:
        runner = web.AppRunner(
            _application(files, _Worker(live, thread)),
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            keepalive_timeout=SECONDS,
            shutdown_timeout=1,
        )
        run(runner.setup())
        try:
            run(web.SockSite(runner, bound).start())
            yield f"http://{HOST}:{bound.getsockname()[1]}/"
        finally:
            run(runner.cleanup())


@contextmanager
def _event_loop() -> Iterator[Callable[[Coroutine[None, None, None]], None]]:
    """Run an event loop on a new thread. The caller's may have one already, as in a notebook."""
    with closing(asyncio.new_event_loop()) as loop:
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield lambda step: asyncio.run_coroutine_threadsafe(step, loop).result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


class _Worker:
    """Answers on one thread, as a run's connection takes one query at a time.

    A question that has begun cannot be stopped. If it takes too long, its answer is kept.
    """

    def __init__(self, live: Live, thread: ThreadPoolExecutor) -> None:
        self._live, self._thread = live, thread
        self._late: tuple[tuple[str, Request], Future[object]] | None = None

    async def answer(self, route: str, question: Request) -> object:
        if self._late is not None and self._late[0] == (route, question):
            work = self._late[1]
        else:
            work = self._thread.submit(ROUTES[route], self._live, question)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(work), SECONDS)
        except UserError as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        except TimeoutError:
            if work.cancel():
                raise web.HTTPServiceUnavailable(text=BUSY) from None
            self._late = (route, question), work
            raise web.HTTPServiceUnavailable(text=SLOW.format(SECONDS)) from None


def _application(files: dict[str, Path], worker: _Worker) -> web.Application:
    async def send_file(request: web.Request) -> web.StreamResponse:
        """A name is looked up among the report's, and never made into a path."""
        if (path := files.get(request.match_info["name"] or "index.html")) is None:
            raise web.HTTPNotFound(text="The report has no such file.")
        kind = TYPES.get(path.suffix, "application/octet-stream")
        return web.FileResponse(path, headers={"Content-Type": kind})

    async def answer(request: web.Request) -> web.StreamResponse:
        if (route := request.match_info["name"]) not in ROUTES:
            raise web.HTTPNotFound(text="The explorer has no such question.")
        found = await worker.answer(route, Request(await _fields(request)))
        return web.json_response(text=to_json(found))

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    application = web.Application(middlewares=[_guard], client_max_size=LARGEST_REQUEST)
    application.add_routes([web.post("/ask/{name}", answer), web.get("/{name:.*}", send_file)])
    application.on_response_prepare.append(add_headers)
    return application


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site's page gives itself away by its Origin; or, if its name has been pointed at
    this machine, by the Host."""
    host = request.headers.get("Host", "").lower()
    name, _, port = host.partition(":")
    if name not in OWN_NAMES or (port and not port.isdigit()):
        raise web.HTTPForbidden(text=f"The explorer answers only as {' or '.join(OWN_NAMES)}.")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="The explorer answers only its own pages.")
    return await handler(request)


async def _fields(request: web.Request) -> dict[str, object]:
    if request.content_type != "application/json":  # which a form of another site cannot send
        raise web.HTTPUnsupportedMediaType(text="Send application/json.")
    try:
        fields = json.loads(await asyncio.wait_for(request.read(), SECONDS))
    except TimeoutError:
        raise web.HTTPServiceUnavailable(text=f"That took over {SECONDS:g} seconds.") from None
    except web.HTTPRequestEntityTooLarge as error:
        error.text = f"That is too long: the explorer takes {LARGEST_REQUEST:,} bytes."
        raise
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise web.HTTPBadRequest(text="Send a JSON object.")
    return fields

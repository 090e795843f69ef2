"""Serves one file over HTTP, and breaks off the first responses."""

import contextlib
import http.server
import threading


@contextlib.contextmanager
def flaky_mirror(body, breaks, *, resumes=True):
    """Serve `body`, and provide its URL and a list of the offset at which each request began.

    Each item of `breaks` is the number of bytes that one response sends before it ends, or None for no response.
    """
    starts, to_come = [], iter(breaks)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked = self.headers["Range"] if resumes else None
            starts.append(start := int(asked.removeprefix("bytes=").removesuffix("-")) if asked else 0)
            with contextlib.suppress(ConnectionError):
                if (length := next(to_come, len(body))) is None:
                    self.rfile.read(1)  # until the client gives up
                    return
                self.send_response(206 if asked else 200)
                if asked:
                    self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
                self.send_header("Content-Length", len(body) - start)
                self.end_headers()
                self.wfile.write(body[start : start + length])

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/file", starts
        finally:
            server.shutdown()

"""Drives a copy of the Perfetto UI in headless Chromium, with no network beyond loopback."""

import contextlib
import functools
import http.server
import os
import shutil
import threading

_QUERY = """async (sql) => {
  const engine = [...window.globals.engines.values()].pop();
  const result = await engine.query(sql);
  const rows = [];
  for (const row = result.iter({}); row.valid(); row.next()) {
    rows.push(result.columns().map(name => {
      const value = row.get(name);
      return typeof value === "bigint" ? Number(value) : value;
    }));
  }
  return rows;
}"""


class _Handler(http.server.SimpleHTTPRequestHandler):
    def guess_type(self, path):
        return "application/wasm" if path.endswith(".wasm") else super().guess_type(path)

    def log_message(self, *arguments):
        pass


class Perfetto:
    def __init__(self, page, address):
        self.page = page
        self._address = address

    def load(self, path):
        self.page.goto(self._address)
        self.page.set_input_files("input.trace_file", str(path))
        self.page.wait_for_selector(".pan-and-zoom-content .track-shell, .track-group-panel")

    def query(self, sql):
        return [tuple(row) for row in self.page.evaluate(_QUERY, sql)]


@contextlib.contextmanager
def open_perfetto(folder, width=1400, height=800):
    from playwright.sync_api import sync_playwright

    handler = functools.partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=os.environ.get("TILECAST_CHROMIUM") or shutil.which("chromium"),
                    # No name resolves, so not even a worker can reach another host.
                    args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
                )
                context = browser.new_context(
                    viewport={"width": width, "height": height}, service_workers="block"
                )
                context.route(lambda url: not url.startswith(address), lambda route: route.abort())
                context.set_default_timeout(120_000)
                yield Perfetto(context.new_page(), address)
                browser.close()
        finally:
            server.shutdown()

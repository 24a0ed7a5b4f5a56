"""Start `buyagain serve` for real, on loopback."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

# The first start on a machine compiles the kernels.
START_SECONDS = 180
ORIGIN = "https://shop.example.com"
SHOPIFY_SECRET = "a-secret-for-tests"


class Server:
    def __init__(self, folder, process, log_file):
        self.folder, self.process = Path(folder), process
        self._log_file = log_file

    def log(self):
        return self._log_file.read_text()

    def events(self, name):
        """The log's entries of one kind."""
        whole = [line for line in self.log().splitlines() if line[:1] + line[-1:] == "{}"]
        return [entry for entry in map(json.loads, whole) if entry["event"] == name]

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.process.poll() is None, f"The server has stopped:\n{self.log()}"
            assert time.monotonic() < deadline, f"Waited in vain:\n{self.log()}"
            time.sleep(0.02)

    def token(self, customer, **more):
        made = self.client.post("/v1/tokens", json={"customer": customer, **more})
        return made.raise_for_status().json()["token"]

    def listed(self, customer=None, **question):
        """The recommendations for a question, by product and best first."""
        answer = self.client.post("/v1/recommendations", json={"customer": customer, **question})
        return {row["product"]: row for row in answer.raise_for_status().json()["recommendations"]}

    def order(self, order, customer, *products, **more):
        lines = [{"product": product} for product in products]
        body = {"order": order, "customer": customer, "lines": lines, **more}
        return self.client.post("/v1/orders", json=body)

    def on_every_worker(self, ask):
        """Call `ask` on new connections until each worker has answered. Needs --log-requests."""
        answers, before = [], len(self.events("request"))
        workers = {entry["process"] for entry in self.events("ready")}
        self.client.headers["Connection"] = "close"
        try:
            self.wait_until(
                lambda: (
                    answers.append(ask())
                    or {entry["process"] for entry in self.events("request")[before + 1 :]}
                    == workers
                )
            )
        finally:
            del self.client.headers["Connection"]
        return answers

    def wait_for_current_version(self):
        version, workers = (self.folder / "CURRENT").read_text().strip(), len(self.events("ready"))
        self.wait_until(
            lambda: sum(one["version"] == version for one in self.events("model loaded")) == workers
        )

    def kill(self):
        """kill -9, of the main process and every worker."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.anonymous.get("/ready").status_code == 200


@contextmanager
def serving(folder, *options, workers=1, storefront=False, environment=None):
    """Yield a Server with `url`, `key`, and the httpx clients `client` and `anonymous`."""
    inherited = {name: text for name, text in os.environ.items() if "BUYAGAIN_" not in name}
    environment = inherited | (environment or {})
    command = [sys.executable, "-m", "buyagain", "serve", folder, "--port", 0, "--workers", workers]
    command += [*options, *["--storefront"] * storefront]
    with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/log", "w") as log:  # noqa: PTH123
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            env=environment | {"TMPDIR": scratch},
            start_new_session=True,
        )
        server = Server(folder, process, Path(log.name))
        try:
            server.wait_until(lambda: len(server.events("ready")) == workers, START_SECONDS)
            server.url = server.events("starting")[0]["url"]
            keys = environment.get("BUYAGAIN_API_KEY") or Path(folder, "api-key").read_text()
            server.key = keys.split()[0]
            options = {"base_url": server.url, "timeout": 60, "trust_env": False}
            signed = {"Authorization": f"Bearer {server.key}"}
            with (
                httpx.Client(**options) as server.anonymous,
                httpx.Client(**options, headers=signed) as server.client,
            ):
                server.wait_until(server.is_ready)
                yield server
        finally:
            server.kill()

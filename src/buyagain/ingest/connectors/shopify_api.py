"""Shopify's Admin GraphQL API: tokens, throttling by cost, and bulk queries."""

import os
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import IO, Any, TypeAlias

import msgspec

from buyagain import progress
from buyagain.errors import ServiceError, UsageError
from buyagain.ingest.connectors.connector import shop_address
from buyagain.remote import Api, TemporaryError, checked_url, is_loopback, retrying, secrets

Node: TypeAlias = dict[str, Any]

VERSION = "2026-10"
TOKEN, CLIENT_ID, CLIENT_SECRET = (
    f"SHOPIFY_{name}" for name in ("ACCESS_TOKEN", "CLIENT_ID", "CLIENT_SECRET")
)
ADVICE = (
    "Create an app in Shopify's Dev Dashboard with the scopes read_orders, read_all_orders, "
    "read_products and write_customers, install it in the shop, and export its credentials."
)
FIRST_POLL_SECONDS, LAST_POLL_SECONDS = 0.5, 15
BULK_HOURS = 6
OBJECTS_IN_MEMORY = 100_000

SHOP = """{
  shop { ianaTimezone primaryDomain { url } }
  currentAppInstallation { accessScopes { handle } }
}"""
START_BULK = """mutation ($query: String!) {
  bulkOperationRunQuery(query: $query) { bulkOperation { id } userErrors { code message } }
}"""
POLL_BULK = "query ($id: ID!) { bulkOperation(id: $id) { status errorCode objectCount url } }"


class _Ids(msgspec.Struct):
    id: str = ""
    parent: str | None = msgspec.field(name="__parentId", default=None)


class AdminApi:
    def __init__(self, address: str) -> None:
        url = shop_address(address)
        if not is_loopback(url.host):
            name = url.host.removesuffix(".myshopify.com")
            if "." in name or url.port or url.path != "/":
                raise UsageError(
                    f"{url.host} is not a shop's address at Shopify. Write shopify://NAME, with "
                    "the NAME of NAME.myshopify.com, which is under Settings, Domains."
                )
            url = url.copy_with(host=f"{name}.myshopify.com")
        self.url = f"shopify://{url.netloc.decode().removesuffix('.myshopify.com')}"
        self._token, self._credentials = "", dict[str, str]()
        if os.environ.get(TOKEN) and not os.environ.get(CLIENT_ID):
            self._token = hidden = secrets(TOKEN, advice=ADVICE)[0]
        else:
            client, hidden = secrets(CLIENT_ID, CLIENT_SECRET, advice=ADVICE)
            self._credentials = {"client_id": client, "client_secret": hidden}
        self.http = Api(f"Shopify at {url.host}", url, hidden=[hidden])

    @cached_property
    def about(self) -> Node:
        return self.query(SHOP)

    def has_scope(self, scope: str) -> bool:
        granted = {one["handle"] for one in self.about["currentAppInstallation"]["accessScopes"]}
        return scope in granted or scope.replace("read_", "write_") in granted

    def require(self, *scopes: str) -> None:
        if missing := [scope for scope in scopes if not self.has_scope(scope)]:
            raise ServiceError(
                f"The Shopify app lacks the scope {' and '.join(missing)}. Add it to a new version "
                "of the app in the Dev Dashboard, and approve that in the shop."
            )

    def query(self, text: str, **variables: Any) -> Node:
        return retrying(lambda: self._query_once(text, variables))

    def _query_once(self, text: str, variables: Node) -> Node:
        is_new = not self._token
        self._token = self._token or self._new_token()
        response = self.http.call_once(
            "POST",
            f"admin/api/{VERSION}/graphql.json",
            json={"query": text, "variables": variables},
            headers={"X-Shopify-Access-Token": self._token},
        )
        if response.status_code == 401 and self._credentials and not is_new:
            self._token = ""  # it has expired
            return self._query_once(text, variables)
        if response.is_error:
            raise self._refusal(response.status_code, response.text)
        answer = self.http.decoded(response, Node)
        if not (errors := answer.get("errors")):
            return answer["data"]  # type: ignore[no-any-return]
        said = f"{self.http.name} answered: {self.http.quoted(errors[0]['message'])}."
        codes = {(error.get("extensions") or {}).get("code") for error in errors}
        if codes & {"THROTTLED", "INTERNAL_SERVER_ERROR"}:
            raise TemporaryError(f"{said} Try again later.", _seconds_to_refill(answer))
        advice = " Check the app's scopes, and its access to protected customer data."
        raise ServiceError(said + advice * ("ACCESS_DENIED" in codes))

    def _new_token(self) -> str:
        grant = {"grant_type": "client_credentials", **self._credentials}
        response = self.http.call_once("POST", "admin/oauth/access_token", data=grant)
        if response.is_error:
            raise self._refusal(response.status_code, response.text)
        token: str = self.http.decoded(response, Node)["access_token"]
        self.http.hidden.append(token)
        return token

    def _refusal(self, status: int, body: str) -> ServiceError:
        said = "" if body.lstrip().startswith("<") else f" {self.http.quoted(body)}"
        variables = f"{CLIENT_ID} and {CLIENT_SECRET}" if self._credentials else TOKEN
        return ServiceError(
            f"{self.http.name} refused access ({status}{said}). Check the shop's name, "
            f"{variables}, and that the app is installed in the shop."
        )

    def pages(self, text: str, **variables: Any) -> Iterator[Node]:
        """Yield the nodes of the query's one connection, whose next page is `$after`."""
        after = None
        while True:
            found = self.query(text, **variables, after=after)
            while found and "pageInfo" not in found:
                (found,) = found.values()
            yield from found["nodes"] if found else ()
            if not (found and found["pageInfo"]["hasNextPage"]):
                return
            after = found["pageInfo"]["endCursor"]

    def bulk(self, query: str, label: str) -> Iterator[tuple[Node, list[Node]]]:
        """Run a bulk query, and yield each top-level node with its children.

        Children may stand anywhere in the result, so it is cut by parent into files that fit in
        memory. They have no names, and vanish even if the process is killed.
        """
        operation = self._finished(retrying(lambda: self._start(query)), label)
        if not operation["url"]:
            return
        count = int(operation["objectCount"])
        with ExitStack() as stack:
            parts = range(count // OBJECTS_IN_MEMORY + 1)
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in parts]
            retrying(lambda: self._download(operation["url"], count, files))
            for file in progress.track(files, f"Reading {label}", len(files)):
                yield from _with_children(file)

    def _start(self, query: str) -> str:
        started = self._query_once(START_BULK, {"query": query})["bulkOperationRunQuery"]
        for error in started["userErrors"]:
            said = f"{self.http.name} refused a bulk query: {self.http.quoted(error['message'])}."
            is_busy = error["code"] in ("LIMIT_REACHED", "OPERATION_IN_PROGRESS")
            raise TemporaryError(f"{said} Try again later.") if is_busy else ServiceError(said)
        return str(started["bulkOperation"]["id"])

    def _finished(self, id: str, label: str) -> Node:
        deadline, pause = time.monotonic() + BULK_HOURS * 3600, FIRST_POLL_SECONDS
        while time.monotonic() < deadline:
            time.sleep(pause)
            operation: Node = self.query(POLL_BULK, id=id)["bulkOperation"]
            status = operation["status"]
            is_running = status in ("CREATED", "RUNNING")
            progress.report(f"Shopify is gathering {label}", int(not is_running), 1)
            if status == "COMPLETED":
                return operation
            if not is_running:
                cause = operation["errorCode"] or status
                raise ServiceError(f"Shopify could not gather the {label} ({cause}). Try again.")
            pause = min(pause * 1.5, LAST_POLL_SECONDS)
        raise ServiceError(
            f"Shopify took over {BULK_HOURS} hours to gather the {label}. Try again."
        )

    def _download(self, address: str, count: int, files: Sequence[IO[bytes]]) -> None:
        """The address is on another host and needs no token, so it gets a client of its own."""
        store = Api("Shopify's file store", checked_url(address, "The address of Shopify's file"))
        decode, received = msgspec.json.Decoder(_Ids).decode, 0
        cut_short = TemporaryError("Shopify's file keeps arriving incomplete. Try again later.")
        for file in files:
            file.seek(0)
            file.truncate()
        with closing(store.client), store.streaming("GET", address) as response:
            if response.is_error:
                raise ServiceError(f"{store.name} answered {response.status_code}. Try again.")
            for line in _lines(response.iter_bytes()):
                try:
                    ids = decode(line)
                except msgspec.DecodeError:
                    raise cut_short from None
                files[zlib.crc32((ids.parent or ids.id).encode()) % len(files)].write(line + b"\n")
                received += 1
        if received < count:
            raise cut_short


def _lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """httpx's own would also split at the Unicode line separators that a JSON string may hold."""
    rest = b""
    for piece in pieces:
        *lines, rest = (rest + piece).split(b"\n")
        yield from filter(None, lines)
    yield from filter(None, [rest])


def _with_children(file: IO[bytes]) -> Iterator[tuple[Node, list[Node]]]:
    decode, parents, children = msgspec.json.Decoder(_Ids).decode, {}, defaultdict(list)
    file.seek(0)
    for line in file:
        if (ids := decode(line)).parent:
            children[ids.parent].append(line)
        else:
            parents[ids.id] = line
    for id, line in parents.items():
        yield msgspec.json.decode(line), list(map(msgspec.json.decode, children[id]))


def _seconds_to_refill(answer: Node) -> float:
    cost = (answer.get("extensions") or {}).get("cost")
    if not cost:
        return 0
    bucket = cost["throttleStatus"]
    lacking = cost["requestedQueryCost"] - bucket["currentlyAvailable"]
    return float(lacking / max(bucket["restoreRate"], 1))

"""Klaviyo: an event for each reminder, and profile properties for segments and flows."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from buyagain.destinations.destination import Message, Person, Publisher, Sender
from buyagain.errors import RejectedError, ServiceError
from buyagain.remote import Api, checked_url, secrets

KEY, URL_VARIABLE = "KLAVIYO_API_KEY", "KLAVIYO_API_URL"
REVISION = "2026-10-15"
PROPERTIES = {name: f"buyagain_{name}" for name in ("next_order", "products_due", "lapse_risk")}
EVENTS, IMPORTS, PROFILES = "api/events", "api/profile-bulk-import-jobs", "api/profiles"
SCOPES = {
    EVENTS: "events:write",
    IMPORTS: "profiles:write and lists:write",
    PROFILES: "profiles:read and profiles:write",
}


def _resource(kind: str, **attributes: object) -> dict[str, Any]:
    return {"data": {"type": kind, "attributes": attributes}}


def event_of(message: Message, metric: str) -> dict[str, Any]:
    """Return the body of POST /api/events. Klaviyo records a `unique_id` once."""
    # An event also updates its profile, so our id must not go along with an address: it would
    # overwrite the external id that the shop has there.
    address = message["email"] or message["phone"]
    profile = {_field(address): address} if address else {"external_id": message["customer"]}
    return _resource(
        "event",
        unique_id=message["id"],
        metric=_resource("metric", name=metric),
        profile=_resource("profile", **profile),
        properties={n: v for n, v in message.items() if n not in ("id", "email", "phone")},
    )


def _field(address: str) -> str:
    return "email" if "@" in address else "phone_number"


class Klaviyo(Sender, Publisher):
    name, content = "Klaviyo", "outlook"
    batch_size = 1_000  # far below the limit of 5 MB, even with long names

    def __init__(self, target: str) -> None:
        (key,) = secrets(KEY, advice="Create a private key in Klaviyo, under Settings, API keys.")
        url = checked_url(os.environ.get(URL_VARIABLE) or "https://a.klaviyo.com", URL_VARIABLE)
        headers = {"Authorization": f"Klaviyo-API-Key {key}", "revision": REVISION}
        headers |= dict.fromkeys(("Accept", "Content-Type"), "application/vnd.api+json")
        self.http = Api(self.name, url, headers, [key])

    def check_sending(self) -> None:
        self._check_write(EVENTS)

    def check_publishing(self) -> None:
        self._check_write(IMPORTS)
        self._call("GET", PROFILES, params={"page[size]": 1})

    def _check_write(self, path: str) -> None:
        """Nothing lists a key's scopes, but an empty body is rejected only once they are met."""
        with suppress(RejectedError):
            self._call("POST", path, {})

    def send(self, message: Message, metric: str) -> None:
        # One at a time: in a bulk job, a repeated id or a bad address fails all the others too.
        self._call("POST", EVENTS, event_of(message, metric))

    def address(self, person: Person) -> str | None:
        return person.email or person.phone

    def write(self, values: Mapping[str, Any]) -> None:
        profiles = []
        for address, value in values.items():
            properties = {PROPERTIES[name]: cell for name, cell in value.items()}
            profile = _resource("profile", **{_field(address): address}, properties=properties)
            profiles.append(profile["data"])
        job = _resource("profile-bulk-import-job", profiles={"data": profiles})
        self._call("POST", IMPORTS, job)

    def remove(self, addresses: Sequence[str]) -> None:
        """Look each profile up first, as an import would bring back one that was deleted."""
        unset = {"patch_properties": {"unset": list(PROPERTIES.values())}}
        for address in addresses:
            search = f"equals({_field(address)},{json.dumps(address, ensure_ascii=False)})"
            found = self._call("GET", PROFILES, params={"filter": search})
            for profile in self.http.decoded(found, dict)["data"]:
                body = {"type": "profile", "id": profile["id"], "attributes": {}, "meta": unset}
                try:
                    self._call("PATCH", PROFILES, {"data": body}, id=profile["id"])
                except RejectedError as error:  # the profile is there, so this is still owed
                    raise ServiceError(f"{error}.") from None

    def _call(
        self, method: str, path: str, body: object = None, id: str = "", **request: Any
    ) -> httpx.Response:
        content = None if body is None else msgspec.json.encode(body)
        response = self.http.call(method, f"{path}/{id}".rstrip("/"), content=content, **request)
        if not response.is_error:
            return response
        status, said = response.status_code, ""
        with suppress(ValueError, LookupError, TypeError):
            said = f": {self.http.quoted(response.json()['errors'][0]['detail'])}"
        if status in (400, 409, 413, 422):
            raise RejectedError(f"Klaviyo answered {status}{said}")
        fix = f"Give the key the scope {SCOPES[path]}" if status == 403 else f"Check {KEY}"
        raise ServiceError(f"Klaviyo answered {status}{said}. {fix}.")

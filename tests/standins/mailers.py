"""Klaviyo, whose own SDK checks each body, and a webhook that checks each signature."""

import base64
import json
import re

import pytest

from tests.standins.server import StandIn

KEY = "pk_0123456789abcdef"
WEBHOOK_SECRET = f"whsec_{base64.b64encode(b'thirty-two bytes of random text!').decode()}"


def _is_within(sent, kept):
    """Say whether the SDK's model had a place for every field."""
    if isinstance(sent, dict):
        return all(key in kept and _is_within(value, kept[key]) for key, value in sent.items())
    return not isinstance(sent, list) or all(map(_is_within, sent, kept))


def _model(name):
    module = pytest.importorskip(f"openapi_client.models.{name}", reason="klaviyo-api is absent")
    return getattr(module, name.title().replace("_", ""))


def _error(status, detail):
    return status, {"errors": [{"id": "1", "code": "error", "title": "Error", "detail": detail}]}


class Klaviyo(StandIn):
    def __init__(self):
        self.routes = {
            ("POST", "events"): (self._event, _model("event_create_query_v2"), {"events:write"}),
            ("POST", "profile-bulk-import-jobs"): (
                self._import,
                _model("profile_import_job_create_query"),
                {"profiles:write", "lists:write"},
            ),
            ("PATCH", "profiles"): (
                self._patch,
                _model("profile_partial_update_query"),
                {"profiles:write"},
            ),
            ("GET", "profiles"): (self._find, None, {"profiles:read"}),
        }
        super().__init__()
        self.target, self.received, self.profiles, self.writes = "klaviyo", [], {}, 0
        self.scopes = {"events:write", "profiles:read", "profiles:write", "lists:write"}
        self.rejected = set()
        self.environment = {"KLAVIYO_API_KEY": KEY, "KLAVIYO_API_URL": f"http://{self.address}"}

    def handle(self, request):
        assert request.headers["revision"] == "2026-10-15"
        if request.headers["Authorization"] != f"Klaviyo-API-Key {KEY}":
            return _error(401, f"{request.headers['Authorization']} is not valid.")
        path, _, id = request.path.removeprefix("/api/").partition("/")
        act, model, scopes = self.routes[request.method, path]
        if not scopes <= self.scopes:
            return _error(403, "Your API key is missing required scopes.")
        if model is None:
            return act(request.query)
        assert request.headers["Content-Type"] == "application/vnd.api+json"
        assert len(request.body) <= 5_000_000
        if not (body := json.loads(request.body)):
            return _error(400, "An object with data is required.")
        assert _is_within(body, model.from_dict(body).to_dict())
        assert body["data"].get("id", "") == id
        return act(body["data"])

    def _address(self, profile):
        ((field, address),) = (
            (k, v) for k, v in profile["attributes"].items() if k != "properties"
        )
        patterns = {
            "email": r"[^@\s]+@[^@\s]+",
            "phone_number": r"\+[1-9]\d{6,14}",
            "external_id": ".+",
        }
        assert re.fullmatch(patterns[field], address)
        return address

    def _event(self, data):
        event = data["attributes"]
        if (address := self._address(event["profile"]["data"])) in self.rejected:
            return _error(400, "Invalid email address")
        assert event["metric"]["data"]["attributes"] == {"name": "Reorder Due"}
        who = event["profile"]["data"]["attributes"]
        self.received.append({"id": event["unique_id"], **who, **event["properties"]})
        self.profiles.setdefault(address, {})
        return 202, ""

    def _import(self, data):
        profiles = data["attributes"]["profiles"]["data"]
        assert 0 < len(profiles) <= 10_000
        if self.rejected.intersection(map(self._address, profiles)):
            return _error(400, "Invalid email address")
        self.writes += len(profiles)
        for one in profiles:
            self.profiles.setdefault(self._address(one), {}).update(one["attributes"]["properties"])
        return 202, {"data": {"type": "profile-bulk-import-job", "id": "job"}}

    def _find(self, query):
        if query == {"page[size]": "1"}:
            return 200, {"data": []}
        address = json.loads(
            re.fullmatch(r"equals\((?:email|phone_number),(.+)\)", query["filter"])[1]
        )
        found = [{"type": "profile", "id": address.encode().hex()}] * (address in self.profiles)
        return 200, {"data": found}

    def _patch(self, data):
        for name in data["meta"]["patch_properties"]["unset"]:
            self.profiles[bytes.fromhex(data["id"]).decode()].pop(name, None)
        return 200, {"data": data}


class Webhook(StandIn):
    def __init__(self):
        self.verifier = pytest.importorskip("standardwebhooks").Webhook(WEBHOOK_SECRET)
        super().__init__()
        self.target, self.received, self.rejected = f"http://{self.address}/hook?t=a%20b", [], set()
        self.environment = {"BUYAGAIN_WEBHOOK_SECRET": WEBHOOK_SECRET}

    def handle(self, request):
        if (request.method, request.path) == ("HEAD", "/"):
            return 405, ""
        assert (request.method, request.path, request.query) == ("POST", "/hook", {"t": "a b"})
        assert request.headers["Content-Type"] == "application/json"
        try:
            message = self.verifier.verify(request.body, dict(request.headers))
        except Exception:
            return 401, ""
        assert message["id"] == request.headers["webhook-id"]
        if message["email"] in self.rejected:
            return 422, ""
        self.received.append(message)
        return 204, b""

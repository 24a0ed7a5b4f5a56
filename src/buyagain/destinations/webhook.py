"""Any e-mail tool: a POST for each reminder, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import time

import httpx
import msgspec

from buyagain.destinations.destination import Message, Sender
from buyagain.errors import RejectedError, ServiceError, UsageError
from buyagain.remote import Api, checked_url, retrying, secrets

SECRET = "BUYAGAIN_WEBHOOK_SECRET"
REJECTED, ALREADY_THERE = (400, 404, 410, 413, 422), 409


class Webhook(Sender):
    def __init__(self, target: str) -> None:
        self.url = checked_url(target, "The webhook's URL")
        self.name = f"the webhook at {self.url.host}"  # its path may be a secret
        (text,) = secrets(SECRET, advice="Choose a long random text, to sign reminders with.")
        self.key = text.encode()
        if text.startswith("whsec_"):
            try:
                self.key = base64.b64decode(text.removeprefix("whsec_") + "==")
            except binascii.Error:
                raise UsageError(f"{SECRET} is cut short or mistyped. Copy it again.") from None
        self.http = Api(self.name, self.url, {"Content-Type": "application/json"}, [text])

    def check_sending(self) -> None:
        """Only reach the host: many tools would start a flow at any request to the URL itself."""
        try:
            self.http.client.head(self.url.copy_with(raw_path=b"/"))
        except httpx.RequestError as error:
            cause = self.http.quoted(str(error))
            raise ServiceError(f"Cannot reach {self.name}: {cause}. Check the URL.") from None

    def send(self, message: Message, metric: str) -> None:
        body = msgspec.json.encode(message)
        response = retrying(lambda: self._post(message["id"], body))
        status = response.status_code
        if status in REJECTED:
            raise RejectedError(f"{self.name} answered {status}")
        if response.is_error and status != ALREADY_THERE:
            raise ServiceError(f"Got {status} from {self.name}. Check its URL and {SECRET}.")

    def _post(self, id: str, body: bytes) -> httpx.Response:
        now = str(int(time.time()))
        signature = hmac.digest(self.key, f"{id}.{now}.".encode() + body, "sha256")
        headers = {"webhook-id": id, "webhook-timestamp": now}
        headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return self.http.call_once("POST", str(self.url), content=body, headers=headers)

"""API keys, and the short-lived customer tokens that they sign."""

import hmac
import os
import secrets
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import jwt

from buyagain.errors import StorageError, UsageError
from buyagain.service.settings import DEFAULT_TOKEN_SECONDS, MAX_TOKEN_SECONDS

KEY_FILE = "api-key"
KEY_VARIABLE = "BUYAGAIN_API_KEY"
SHOPIFY_VARIABLE = "BUYAGAIN_SHOPIFY_SECRET"
# Browsers see signatures made with the key, so it must stand up to guessing offline.
MIN_KEY_LENGTH = 32
CLOCK_SKEW_SECONDS = 60
# Tokens from another clock may be this early or late. Ours name their issuer, and may not.
LEEWAY_SECONDS = 15
ISSUER = "buyagain"


@dataclass(frozen=True)
class Keys:
    """The first key signs and all are accepted, so that a key can be changed with no gap."""

    accepted: tuple[bytes, ...] = field(repr=False)
    source: str

    def is_key(self, offered: bytes) -> bool:
        return any(hmac.compare_digest(offered, key) for key in self.accepted)

    def token_for(
        self, customer: str, seconds: int = DEFAULT_TOKEN_SECONDS
    ) -> tuple[str, datetime]:
        expiry = int(time.time()) + seconds
        token = jwt.encode(
            {"sub": customer, "exp": expiry, "iss": ISSUER}, self.accepted[0], "HS256"
        )
        return token, datetime.fromtimestamp(expiry, UTC)

    def customer_of(self, token: bytes) -> str | None:
        """Return whom a token stands for, or None if it is forged, expired or too long-lived."""
        now = time.time()
        # A shop that signs its own tokens may have another clock, and numbers as ids.
        checks: jwt.types.Options = {
            "require": ["sub", "exp"],
            "verify_iat": False,
            "verify_sub": False,
        }
        for key in self.accepted:
            with suppress(jwt.InvalidTokenError):
                claims = jwt.decode(token, key, ["HS256"], checks, leeway=LEEWAY_SECONDS)
                customer, left = claims["sub"], int(claims["exp"]) - now
                is_valid = left > 0 or claims.get("iss") != ISSUER
                if (
                    is_valid
                    and left <= MAX_TOKEN_SECONDS + CLOCK_SKEW_SECONDS
                    and type(customer) in (str, int)
                ):
                    return str(customer) or None
        return None


def load_keys(model: Path) -> Keys:
    """Read the keys from the environment or else the model folder, where the first is made."""
    source, text = KEY_VARIABLE, os.environ.get(KEY_VARIABLE)
    if text is None:
        file = model / KEY_FILE
        if not file.exists():
            _make_key(file)
        source, text = str(file), file.read_text()
    accepted = tuple(text.encode().split())
    if min(map(len, accepted), default=0) < MIN_KEY_LENGTH:
        raise UsageError(
            f"The API key in {source} is shorter than {MIN_KEY_LENGTH} characters. "
            "Use a long random one, such as the output of: openssl rand -hex 32"
        )
    return Keys(accepted, source)


def _make_key(file: Path) -> None:
    try:
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
            draft.write(secrets.token_hex(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            # A link fails where a rename would overwrite: of two first starts, one key wins.
            with suppress(FileExistsError):
                file.hardlink_to(draft.name)
    except OSError as error:
        raise StorageError(
            f"Cannot write an API key to {file}: {error.strerror}. "
            f"Make the folder writable, or set {KEY_VARIABLE}."
        ) from None


def shopify_secrets() -> tuple[bytes, ...]:
    """Return the secrets that Shopify may sign with: two while one replaces the other."""
    return tuple(os.environ.get(SHOPIFY_VARIABLE, "").encode().split())

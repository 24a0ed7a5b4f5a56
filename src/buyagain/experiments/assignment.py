"""Random assignment that needs no shared state."""

from hashlib import blake2b


def in_share(salt: str, customer: str, share: float) -> bool:
    """Say whether the customer falls in a random `share` of all customers.

    The answer is the same in every process and release. Different salts give independent splits.
    """
    digest = blake2b(f"{salt}\0{customer}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) < share * 2**64

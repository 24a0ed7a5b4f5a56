"""Mistakes that a user can put right. Each message names the cause and the fix."""


class BuyAgainError(Exception):
    """The base of every error that is the user's to fix; the command line exits with 2."""


class DataError(BuyAgainError):
    """Orders or a catalogue cannot be read, or hold too little for what was asked."""


class UsageError(BuyAgainError):
    """A setting or argument cannot be honoured."""


class UnknownCustomerError(UsageError):
    """The model holds no history for a customer."""


class UnknownProductError(UsageError):
    """The model has never heard of a product."""


class StorageError(BuyAgainError):
    """A model folder, database or output file cannot be read or written."""


class DamagedModelError(StorageError):
    """A model folder's files are not as they were written."""


class PluginError(BuyAgainError):
    """A model from another package is not installed, or does not keep to the interface."""


class ServiceError(BuyAgainError):
    """A shop or an e-mail tool cannot be reached, or refuses a call."""


class RejectedError(ServiceError):
    """A service will not take one person's data, such as a malformed address."""


class MissingExtraError(BuyAgainError):
    """A feature needs a package that is installed only on request."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. In a checkout of buyagain, install it with: "
            f'pip install ".[{extra}]"'
        )

"""Who bought, and whether it was a product: one set of rules for exports and live orders."""

import re

_PHONE_DIGITS = range(7, 16)
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")

# Ids that stand for everyone who gave none.
GUESTS = r"guests?|anonymous|unknown|walk[- ]?in( customer)?|n/a"
_PLACEHOLDER_EMAIL = re.compile(r"(no-?e?mail|no-?reply|none|guest|anonymous|walk-?in)@.*")

_CHARGE = r"(fees?|charges?|costs?|surcharge|upgrade|adjustment)"
_CARRIAGE = r"(shipping|postage|delivery|carriage|freight|handling|p ?& ?p)"
_SPEED = r"(free|standard|express|expedited|priority|extra|local|next[- ]day|flat[- ]rate|dotcom)"
_NOT_GOODS = [
    r"(add a |driver |staff )tip|tip jar|gratuity",
    rf"({_SPEED} )*{_CARRIAGE}( (and|&) (handling|packing|packaging))?( {_CHARGE})?",
    r"(\w+ ){0,2}(shipping|package|order|delivery) (protection|insurance)( by \w+)?",
    rf"(\w+ )?(service|packing|processing|bank|card|payment|cod|restocking|amazon) {_CHARGE}",
    r"(manual |price |balance )?adjustment|custom (amount|sale)|rounding|adjust bad debt",
    r"discount|coupon|store credit|sales tax|surcharge|donation|carbon offset",
    r"gift wrap(ping)? (service|fee|charge)",
    r"(.*\W)?e?-?gift ?(card|certificate|voucher)s?",
]
# A variant or a sum may follow the name: "Gift Card - $25", but not "Gift Card Holder".
# A short word may take only a sum: "Tip 15%", but not "Tip - Chisel".
_NOT_A_PRODUCT = re.compile(
    rf"({'|'.join(_NOT_GOODS)})( [-–] .*| ?\(.*\)|[\W\d]*)|(tips?|tax|vat|fees?)[\W\d]*", re.I
)


def email_id(email: str | None) -> str | None:
    """Return an address in lower case, or None if it is not one person's address."""
    email = (email or "").strip().lower()
    return email if _EMAIL.fullmatch(email) and not _PLACEHOLDER_EMAIL.fullmatch(email) else None


def phone_id(phone: str | None) -> str | None:
    """Return a number's digits, after a plus if it is long enough to have a country code."""
    phone = (phone or "").strip().removesuffix(".0")
    digits = re.sub(r"[^0-9]", "", phone.replace("(0)", "")).removeprefix("00")
    if len(digits) not in _PHONE_DIGITS or len(set(digits)) == 1:
        return None
    international = "+" in phone or (len(digits) > 10 and digits[0] != "0")
    return f"+{digits}" if international else digits


def customer_id(email: str | None, *phones: str | None) -> str | None:
    """Return the id that a shop export gives a buyer: the address, or else the first phone."""
    return next(filter(None, [email_id(email), *map(phone_id, phones)]), None)


def is_product(name: str) -> bool:
    """Tell goods, digital ones included, from tips, postage, fees and gift cards."""
    return not _NOT_A_PRODUCT.fullmatch(" ".join(name[:300].split()))

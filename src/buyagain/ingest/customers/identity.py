"""Who bought, and whether it was a product: one set of rules for exports and live orders."""

import hashlib
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from buyagain.ledger.spelling import lower_case

_PHONE_DIGITS = range(7, 16)
_PLACEHOLDER_PHONE = re.compile(r"\d*(\d)\1{7}|(\d)\2+|[01]?1234567(8|89|890)?")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+")

# Ids that stand for everyone who gave none.
GUESTS = r"guests?|anonymous|unknown|walk[- ]?in( customer)?|n/a"
PLACEHOLDER_EMAIL = r"(no-?e?mail|no-?reply|none|guest|anonymous|walk-?in)@.*"

_CHARGE = r"(fees?|charges?|costs?|surcharge|upgrade|adjustment)"
_CARRIAGE = r"(shipping|postage|delivery|carriage|freight|handling|p ?& ?p)"
_SPEED = r"(free|standard|express|expedited|priority|extra|local|next[- ]day|flat[- ]rate|dotcom)"
PARCEL = r"(shipping|shipment|package|parcel|order|delivery|purchase|returns?)"
_NOT_GOODS = [
    r"(add a |driver |staff )tip|tip jar|gratuity|trinkgeld|propina|pourboire|gorjeta",
    rf"({_SPEED} )*{_CARRIAGE}( (and|&) (handling|packing|packaging))?( {_CHARGE})?",
    r"versand(kosten)?|(gastos de )?env[ií]o|frete|frais de (port|livraison)|verzendkosten",
    rf"([^ ]+ ){{0,2}}{PARCEL} (protection|insurance|assurance)( by [^ ]+)?",
    r"(versand|paket|transport)(versicherung|schutz)|verzendverzekering",
    r"(seguro|protección|proteção) d[eo]l? (env[ií]o|entrega|frete|paquete)",
    r"(assurance|protection) (du |de )?(colis|livraison)|(assicurazione|protezione) spedizione",
    rf"([^ ]+ )?(service|packing|processing|bank|card|payment|cod|restocking|amazon) {_CHARGE}",
    r"(manual |price |balance )?adjustment|custom (amount|sale)|rounding|adjust bad debt",
    r"discount|coupon|store credit|sales tax|surcharge|donation|carbon offset",
    r"gift wrap(ping)? (service|fee|charge)",
    r"(.*\W)?e?-?gift ?(card|certificate|voucher)s?",
    r"(geschenk)?gutschein|tarjeta (de )?regalo|carte[- ]cadeau|buono regalo|cadeaubon",
]
# A variant or a sum may follow the name: "Gift Card - $25", but not "Gift Card Holder".
# A short word may take only a sum: "Tip 15%", but not "Tip - Chisel".
NOT_A_PRODUCT = rf"({'|'.join(_NOT_GOODS)})( [-–] .*| ?\(.*\)|[\W\d]*)|(tips?|tax|vat|fees?)[\W\d]*"


def email_id(email: str | None) -> str | None:
    """Return an address in lower case, or None if it is not one person's address."""
    email = lower_case((email or "").strip())
    return email if _EMAIL.fullmatch(email) and not re.fullmatch(PLACEHOLDER_EMAIL, email) else None


def phone_id(phone: str | None) -> str | None:
    """Return a number's digits, after a plus if it is long enough to have a country code."""
    phone = (phone or "").strip().removesuffix(".0")
    digits = re.sub(r"[^0-9]", "", phone.replace("(0)", "")).removeprefix("00")
    if len(digits) not in _PHONE_DIGITS or _PLACEHOLDER_PHONE.fullmatch(digits):
        return None
    international = "+" in phone or (len(digits) > 10 and digits[0] != "0")
    return f"+{digits}" if international else digits


def phone_region(id: str, only_valid: bool = False) -> str | None:
    """Return the main region of a phone id's country code, such as GB for +44."""
    import phonenumbers as phones

    with suppress(phones.NumberParseException):
        number = phones.parse(id)
        if not only_valid or phones.is_valid_number(number):
            return phones.region_code_for_country_code(number.country_code or 0)
    return None


def phone_spellings(id: str, region: str | None) -> list[str]:
    """Return the ids that one number of a region has, with its country code first and without.

    Any other id, such as an address or a foreign number, has only itself.
    """
    if not region or not re.fullmatch(r"\+?[0-9]{7,15}", id):
        return [id]
    import phonenumbers as phones

    try:
        # An id's plus may be `phone_id`'s own guess, as before a Brazilian number of 11 digits.
        number = phones.parse(id.lstrip("+"), region)
        if id[0] == "+" and number != (abroad := phones.parse(id)):
            at_home = abroad.country_code == number.country_code
            if not at_home and (
                phones.is_valid_number(abroad) or not phones.is_valid_number(number)
            ):
                return [id]
            number = abroad if at_home and not phones.is_valid_number(number) else number
    except phones.NumberParseException:
        return [id]
    formats = phones.PhoneNumberFormat.E164, phones.PhoneNumberFormat.NATIONAL
    written = [*(phones.format_number(number, f) for f in formats), str(number.national_number)]
    return list(dict.fromkeys(filter(None, [*map(phone_id, written), id])))


def id_spellings(id: str) -> list[str]:
    """Return a customer's id and, if it is an international number, the ids of its local forms."""
    return [id, *phone_spellings(id, phone_region(id))] if id.startswith("+") else [id]


def phone_number(customer: str, reading: Mapping[str, Any]) -> str | None:
    """Return the number, in E.164, of a customer whose id is one. `reading` is the model's.

    Digits without a plus may be an id of the shop's own, unless they came through its API.
    """
    if reading.get("sources") or customer.startswith("+"):
        customer = phone_spellings(customer, reading.get("learned", {}).get("phone_region"))[0]
    return customer if re.fullmatch(r"\+[1-9][0-9]{6,14}", customer) else None


def contact_digest(id: str) -> str:
    """Return what a model stores in place of an address or phone that many buyers share."""
    return hashlib.sha256(id.encode(errors="replace")).hexdigest()[:16]


def customer_id(email: str | None, *phones: str | None, shared: Collection[str] = ()) -> str | None:
    """Return the id that a shop export gives a buyer: the address, or else the first phone.

    `shared` holds the digests of those that name no one person.
    """
    ids = filter(None, [email_id(email), *map(phone_id, phones)])
    return next((id for id in ids if contact_digest(id) not in shared), None)


def is_product(name: str) -> bool:
    """Tell goods, digital ones included, from tips, postage, fees and gift cards."""
    return not re.fullmatch(NOT_A_PRODUCT, " ".join(name[:300].split()), re.I)

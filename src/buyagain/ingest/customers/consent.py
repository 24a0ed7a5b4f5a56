"""Which columns and words give consent to e-mail, and which may refuse it.

A yes takes a column that is plainly about consent, and a word that plainly gives it. Anything that
may be a refusal is one.
"""

import re
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from buyagain.ingest.parsing.cells import NO, YES, Cells, is_missing, matches, no_rows
from buyagain.ingest.sources.table import RawTable, normalize_name
from buyagain.numeric.arrays import BoolArray

# Patterns for columns' names, without case, spaces and accents.
_CORE = r"consent|marketing|newsletter|opt(ed)?in|(?<!un)subscribed|permission|einwilligung"
_FILLER = r"accepts?|allow(s|ed)?|is|has|can|to|receives?|buyer|customer|gdpr|e?mails?|state|status"
_CONSENT = rf"({_FILLER})*(({_CORE}|emailsubscription|emailstatus|emailable)({_FILLER})*)+"
_REFUSAL = (
    r"unsub|opt(ed)?out|suppress|don(o)?t(e?mail|contact|send|market)|^no(e?mails?|marketing|contact)$"
    r"|b(lack|lock)list|^(is|email)?blocked$|bounce|cleaned|cleantime|complain|spam|revoked|withdr"
    r"|^dn[ce]$|abgemeldet|abmeld|desinscri|desabonn|descadastr|disiscri|afgemeld|uitgeschreven"
)
_OTHER_CHANNEL = r"sms|whatsapp|push|text|phone|call|postal|cookie|tracking"
_NOT_AN_ANSWER = r"link|url|token|hash|rate$"

# Patterns for whole cells, in any case.
_GIVEN = (
    rf"{YES}|subscribed|opt(ed)?[ _-]?in|granted|accepted|active|confirmed|consented|\[.*email.*\]"
)
_NOTHING = rf"{NO}|none|null|n/?a|never|-+|\[\]|\{{\}}|subscribed"
_WORDS = (
    r"un[ _-]?sub(scribed?)?|opt(ed)?[ _-]?out|revoked|withdrawn|cleaned|suppressed|complained|spam"
    r"|(hard[ _-]?)?bounced|b(lack|lock)listed|do[ _-]?not[ _-]?(e-?mail|mail|contact|send|market)"
    r"|no[ _-]?(e-?mails?|marketing|newsletter)|abgemeldet|d[eé]sinscrite?|d[eé]sabonn[eé]e?"
    r"|dado de baja|descadastrado|disiscritto|afgemeld|uitgeschreven"
)
# Alone, or as one of a list of tags.
_REFUSED = rf"(.*[,;|\[\"] *)?({_WORDS})( *[,;|\]\"].*)?"
_DENIED = rf"{NO}|(not|non|never)[ _-]?subscribed|pending|declined|denied|refused|inactive"


def is_consent(name: str) -> bool:
    return bool(re.fullmatch(_CONSENT, normalize_name(name)))


def _is_about_email(name: str) -> bool:
    is_elsewhere = re.search(_OTHER_CHANNEL, name) and "email" not in name
    return not (is_elsewhere or re.search(_NOT_AN_ANSWER, name))


def is_refusal(name: str) -> bool:
    name = normalize_name(name)
    return bool(re.search(_REFUSAL, name)) and _is_about_email(name)


def may_hold_refusals(table: RawTable) -> bool:
    """Whether a table's columns, or else its file's name, are about consent."""
    names = table.names
    return any(map(is_consent, names)) or any(map(is_refusal, [*names, PurePath(table.label).stem]))


def answers(cells: Cells, role: str) -> pa.Array:
    """Read a column of consent. A blank says nothing, and whatever is no plain yes is a no."""
    return pa.array(matches(cells, role, _GIVEN), mask=is_missing(cells, role))


def is_marked(cells: Cells, role: str) -> BoolArray:
    """Read a column of refusals, which may hold a tick, a date or a reason."""
    return ~(is_missing(cells, role) | matches(cells, role, _NOTHING))


def refusals(cells: Cells, names: dict[str, str]) -> BoolArray:
    """Mark the rows that any of some further columns, named by role, may refuse."""
    found = no_rows(cells)
    for role, name in names.items():
        if is_refusal(name):
            found |= is_marked(cells, role)
        elif _is_about_email(normalize_name(name)):
            found |= matches(cells, role, _REFUSED)
            if re.search(rf"{_CORE}|mailinglist|subscriber$", normalize_name(name)):
                found |= matches(cells, role, _DENIED)
    return np.asarray(found)

"""What an order's status means, in the languages that shops export it in."""

import re
import unicodedata

from buyagain.ledger.records import Kind


def _any_word(*choices: str) -> re.Pattern[str]:
    """Compile words, given without accents. A star stands for any ending."""
    return re.compile(rf"\b({'|'.join(choices)})\b".replace("*", r"\w*"))


_PARTLY = _any_word("partial*|partly|teil*|parcial*|partiel*|parzial*|gedeeltelijk|deels")
_VOID = _any_word(
    "cancel*|void*|refunded|returned|reversed|charge ?back|charged back|trash*|deleted|fraud*",
    "storn*|abgebrochen|(zu)?(ruck|rueck)?erstattet|retourniert|papierkorb",  # German
    "anulad*|re?embolsad*|devuelt*|devolvid*|estornad*|papelera|lixeira",  # Spanish, Portuguese
    "annul*|rembourse*|retourne*|corbeille|rimborsat*|reso|cestino",  # French, Italian
    "geannuleerd|terugbetaald|gerestitueerd|geretourneerd|prullenbak",  # Dutch
    "avbrut*|aterbetal*|refundert?|refunderet|kansellert|peruttu|peruutettu|hyvitetty",  # Nordic
    "anulowan*|zwrocon*|zrusen*|vracen*|iptal*|iade*",  # Polish, Czech, Turkish
)
_UNPAID = _any_word(
    "failed|declined|rejected|denied|expired|draft|incomplete|abandoned|unpaid|quot[ea]*",
    "fehlgeschlagen|abgelehnt|entwurf|unbezahlt|angebot",
    "fall[io]d*|falh*|malsucedid*|rechazad*|recusad*|vencid*|expirad*|abandonad*|borrador|rascunho",
    "echou*|echec|refuse*|brouillon|impaye*|non paye*|fallit*|non riuscit*|rifiutat*|bozza",
    "mislukt|geweigerd|concept|onbetaald|devis|presupuesto|preventivo|orcamento|offerte",
    "misslyck*|mislykk*|feilet|fejlet|epaonnistu*|utkast|kladde|luonnos",
    "nieudan*|szkic|selhal*|basarisiz|taslak",
)
_PAYMENT = _any_word("payment|paypal|(be)?zahlung*|pago|paiement|pagamento|betal*|p.?atnosc*")
_AWAITED = _any_word(
    "pend*|await*|waiting|requires|ausstehend*|offen*|warte*|attente|attesa|sospeso|aguarda*",
    "esper*|wacht*|afwachting|(in)?vantar|afventer|venter|oczek*",
)
_SALE = _any_word(
    "paid|complete*|process*|hold|pending|await*|(un)?shipped|(un)?fulfill*|deliver*|dispatch*",
    "authori[sz]ed|captured|succe*|confirmed|approved|accepted|open|new|placed|ordered|closed",
    "archived|done|active|ready|packed|picked|collected|transit|sent|received|invoiced|sale|sold",
    "abgeschlossen|fertig*|bearbeitung|warte*|bezahlt|vers[ae]n*|geliefert|zugestellt|offen",
    "complet*|procesa*|espera|pagad*|pago|enviad*|entreg*|abiert*|abert*|ar[qc][uh]ivad*|recibid*",
    "concluid*|aguarda*|pendi?ente|confirm*|ap?rob*|aprovad*|autorizad*|cerrad*|fechad*",
    "termine*|cours|attente|paye*|expedie*|livre*|valide*",
    "lavorazione|elaborazione|sospeso|attesa|pagat*|spedit*|consegnat*|evaso|conferm*",
    "afgerond|voltooid|behandeling|verwerk*|wacht|betaald|verzonden|geleverd",
)
# "Refund requested", "Not cancelled" and "Delivery failed" do not say what became of the sale.
_UNDECIDED = _any_word("request*|not|un(cancel|refund)*|attempt*|deliver*|anfrage|solicit*|demand*")
_REFUND = _any_word("refund|return|cancellation")


def status_kind(status: str) -> Kind | None:
    """Return SALE, VOID or UNPAID, or None for a status that is not known.

    A bare "pending" or "on hold" is a sale: it mostly means not yet shipped, or cash on delivery.
    """
    letters = unicodedata.normalize("NFKD", status[:200].casefold())
    words = re.sub(r"[\W_]+", " ", re.sub("[\u0300-\u036f]", "", letters)).strip()
    if _PARTLY.search(words):
        return Kind.SALE
    if words == "not paid" or (_PAYMENT.search(words) and _AWAITED.search(words)):
        return Kind.UNPAID
    for pattern, kind in ((_VOID, Kind.VOID), (_UNPAID, Kind.UNPAID)):
        if pattern.search(words):
            return None if _UNDECIDED.search(words) or _REFUND.search(words) else kind
    return Kind.SALE if _SALE.search(words) and not _REFUND.search(words) else None

"""What a column's name suggests. The values have the last word."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID = _words("id uid uuid guid pid sku upc ean isbn vin iban ssn nino mrn rowid passport")
# These mean an id only at the end of a name: "number of orders" is a count.
ID_AT_END = _words("no nr num number nummer numero key code ref reference index idx # serial ticket invoice account")
MEASURE = _words(
    """amount price cost fee fare salary wage pay income revenue sales profit balance value total sum tax budget spend
    charge charges weight height length width depth size area volume distance duration age year years count quantity
    qty population score rate ratio percent temperature views bytes cap gdp assets debt usd eur gbp cents betrag preis
    prix precio montant importe"""
)
DATE = _words("date day dob born birthday birthdate datum fecha dt time timestamp created updated")
# Of a spreadsheet's day numbers. The second kind may head a measure too, and the third always does.
SERIAL = (DATE - _words("day time dt")) | _words("datetime modified hired joined deadline expiry expires")
MAYBE_SERIAL = _words("day time dt start end due from until at on opened closed shipped delivered")
SPAN = _words("ms millis sec secs seconds min mins minutes hours hrs days weeks months elapsed since per by")
PERSON = _words(
    """person people customer client patient employee staff user member student pupil teacher doctor physician nurse
    manager supervisor owner contact author driver passenger guest buyer seller agent rep salesperson applicant
    candidate holder cardholder recipient sender player tenant donor spouse parent father mother child assignee
    kunde mitarbeiter cliente by"""
)
HOLDER = PERSON | _words("account card household subject participant respondent visitor cust emp login")  # of an id
PERSONAL = _words("age birth birthday birthdate dob born salary wage income")  # of a number or a date
OF_A_PERSON = _words("birth birthday birthdate dob salary wage ssn")
BOOKKEEPING = _words("created updated modified update position sort order rank")  # of a list's own rows
CALENDAR = DATE | _words("year quarter month week")
COORDINATE = _words("lat latitude lon long lng longitude easting northing x y")
NAME = _words("name names fullname nom nombre nome naam navn namn имя фио 姓名 氏名 名前 이름")
FIRST_NAME = _words("firstname forename givenname middlename fname vorname prenom voornaam")
LAST_NAME = _words("lastname surname familyname maidenname lname nachname apellido apellidos cognome achternaam")
THING = _words(
    """product item company brand model make team club school department dept category type class color colour
    species breed file title job role event course store shop branch plan day month drug hotel vendor supplier
    sku upc ean isbn stock article artikel part material"""
)
LIST = _words("genre language currency status tag label kind film movie book track album song unit method reason")
SECRET = _words(
    "password passwd pwd passphrase passcode passwort secret token hash salt apikey privatekey accesskey otp"
)
ABOUT_A_SECRET = MEASURE | DATE | _words("at type kind is has required expires expiry algorithm algo method status")
COMPANY = _words("company companyname employer firm firma organisation organization business supplier vendor")
JOB = _words("job jobtitle occupation profession")
LOGIN = _words("username login handle nickname screenname")
EMAIL = _words("email mail courriel correo")
PHONE = _words("phone telephone tel mobile fax msisdn cellphone phonenumber telefon telefono handy")
ADDRESS = _words("address addr street adresse strasse direccion indirizzo endereco")
POSTCODE = _words("zip zipcode postcode postalcode plz")
# Each with the Faker function that stands in where nearly every row has its own.
PLACES = {
    **dict.fromkeys(_words("city town village municipality birthplace stadt ort ville ciudad"), "city"),
    **dict.fromkeys(_words("state province county region district borough"), "administrative_unit"),
    **dict.fromkeys(_words("country nation"), "country"),
}
PLACE = frozenset(PLACES) | _words("place location zone neighborhood neighbourhood station airport origin destination")


@dataclass(frozen=True)
class Header:
    text: str

    @cached_property
    def words(self) -> list[str]:
        """Of snake_case, camelCase or plain words, without accents."""
        apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", self.text)
        bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", apart.casefold()))
        return re.findall(r"[^\W\d_]+|#", unicodedata.normalize("NFC", bare))

    def has(self, vocabulary: frozenset[str]) -> bool:
        pairs = map("".join, zip(self.words, self.words[1:], strict=False))
        return not vocabulary.isdisjoint([*self.words, *pairs])

    @property
    def names_an_id(self) -> bool:
        last = self.words[-1] if self.words else ""
        is_joined = last.endswith("id") and last[:-2] in PERSON | THING | _words("order emp cust transaction record")
        return is_joined or last in ID or ((self.has(ID) or last in ID_AT_END) and not self.has(MEASURE))

"""What one cell says: nothing, a number, a date or a word."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Set
from typing import NamedTuple

from .errors import InputError
from .wording import suggestion

YES = ("1", "true", "yes", "positive", "y", "pos", "t", "+", "present", "detected")
NO = ("0", "false", "no", "negative", "n", "neg", "f", "-", "absent", "not detected")

# Spellings of "missing" are compared without regard to case, and with `_` as a space.
_SPREADSHEET_ERRORS = {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"}
BLANKS = frozenset({"", "?", "??", ".", "nan", "nat", "null", "\\n", "<na>", *_SPREADSHEET_ERRORS})
NOT_AVAILABLE = frozenset({"na", "n/a", "n.a"})
_NOT_OBTAINED = {f"not {how}" for how in ("done", "available", "recorded", "measured", "tested", "reported")}
MISSING = BLANKS | NOT_AVAILABLE | _NOT_OBTAINED | {"missing", "no data", "não realizado"}
# These are often real answers, so they are missing only among numbers and dates.
_DASHES = {"-", "--", "---", "–", "—"}
_NO_RESULT = {"none", "unknown", "nd", "pending", "awaited", "refused", "haemolysed", "hemolyzed", "clotted"}
NOT_A_MEASURE = frozenset({*_DASHES, *_NO_RESULT, "inf", "-inf", "infinity"})
# REDCap's codes for missing data. Those of the second kind could be answers too, as `NI` is among regions.
_REDCAP_CODES = frozenset({"unk", "nask", "asku", "navu", "msk"})
_DOUBTFUL_REDCAP_CODES = frozenset({"ni", "nav", "inv"})

ALLELES = re.compile(r"(?:([a-z])/?\1)+", re.IGNORECASE)
PAIR = re.compile(r"(\d{1,3}(?:[.,]\d+)?) ?/ ?(\d{1,3}(?:[.,]\d+)?)(?: ?mm ?Hg)?", re.IGNORECASE)
# A number may have a bound, brackets or a trailing minus for its sign, a currency, grouped digits and a unit.
_NUMBER = re.compile(
    r"(?P<bound>[<>≤≥~]=?)? ?(?P<open>\()?(?P<sign>[-+−])?(?P<currency>[$€£¥])? ?"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?|\d[\d.,]*|[.,]\d+)(?P<exponent>e[-+]?\d+)?(?P<minus>-)?"
    r"(?(open)\))(?P<unit> ?[%$€£°]\w?| [^\W\d][\w/^*.%]*|[^\W\d][^\W\d]+(?:/[\w^.]+)*|[^\W\d]?/[^\W\d]\w*)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:,?[ t:]\d{1,2}:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?:\d{{4}}|\d\d)"
    rf"|\d\d?[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH}[- ](?:\d\d?,? )?\d{{4}}|(?:19|20)\d\d-(?:0\d|1[0-2])){_TIME}"
)


def tidy(cell: str) -> str:
    """A cell as it is shown: no padding, quotes, odd spaces or full-width forms."""
    if not cell.isascii():
        cell = re.sub(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])", "^", cell)  # Or 10⁵ would become 105.
    text = " ".join(unicodedata.normalize("NFKC", cell).replace("\u200b", "").replace("\ufeff", "").split())
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if is_quoted else text


def spelling(cell: str) -> str:
    """A tidy cell, with a plain number in one form: `01`, `1.0` and `1,0` are all `1`."""
    text = tidy(cell)
    if not re.fullmatch(r"[-+]?\d{1,15}(?:[.,]\d+)?(?:[eE][-+]\d\d?)?", text):
        return text
    value = float(text.replace(",", "."))
    return str(int(value)) if value.is_integer() else repr(value)


def as_written(cell: str) -> str:
    """A tidy cell that keeps its zeros. The exponent that marks a spreadsheet's own number was never written."""
    return tidy(cell).removesuffix("e+0")


def key(cell: str) -> str:
    """What two cells have in common if they are the same answer."""
    text = spelling(cell).casefold().replace("_", " ")
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def is_missing(cell: str) -> bool:
    return key(cell) in MISSING


def redcap_gaps(keys: Set[str]) -> frozenset[str]:
    """Which of a column's words are REDCap's codes. A doubtful one is, beside a sure one or beside no other word."""
    sure = _REDCAP_CODES & keys
    other_words = keys - _DOUBTFUL_REDCAP_CODES - MISSING - NOT_A_MEASURE - {*YES, *NO}
    if sure or all(read_number(word) for word in other_words):
        return sure | (_DOUBTFUL_REDCAP_CODES & keys)
    return sure


class Number(NamedTuple):
    value: float
    unit: str
    bounded: bool
    """Written as a bound, like `<1000`."""


def decimal_evidence(cell: str) -> str:
    """The decimal mark that a number proves, `.?` or `,?` if its mark could also group thousands, else nothing."""
    match = _NUMBER.fullmatch(tidy(cell).casefold())
    marks = re.findall("[.,]", match["digits"]) if match else []
    if not match or not marks:
        return ""
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    may_group_thousands = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match["digits"]) and not match["exponent"]
    return f"{marks[-1]}?" if may_group_thousands else str(marks[-1])


def read_number(cell: str, decimal: str = ".") -> Number | None:
    match = _NUMBER.fullmatch(tidy(cell).casefold())
    if not match:
        return None
    digits = re.sub("[ '’]", "", match["digits"])
    # The column's own decimal mark is tried first. A cell that only the other mark can explain is read by that.
    for point, group in ((decimal, "," if decimal == "." else "."), (",", "."), (".", ",")):
        if re.fullmatch(rf"(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d*)(?:[{point}]\d*)?", digits):
            value = float(digits.replace(group, "").replace(point, ".") + (match["exponent"] or ""))
            negative = match["sign"] in ("-", "−") or match["open"] or match["minus"]
            unit = (match["unit"] or match["currency"] or "").strip()
            return Number(-value if negative else value, unit, bool(match["bound"]))
    return None


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(tidy(cell).casefold()))


def day_order_evidence(cell: str) -> str:
    """`day` or `month` if a date proves which comes first, `?` if it could be either, else nothing."""
    match = _DATE.fullmatch(tidy(cell).casefold())
    if not match or not match["first"] or int(match["first"]) == int(match["second"]):
        return ""
    if int(match["second"]) > 12:
        return "month"
    return "day" if int(match["first"]) > 12 or match["mark"] == "." else "?"


def name_key(name: str) -> str:
    """Column names match without regard to case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", tidy(name).casefold())


def matching_column(name: str, names: Iterable[str]) -> str | None:
    names = list(names)
    if name in names:
        return name
    wanted = name_key(name)
    matches = [candidate for candidate in names if name_key(candidate) == wanted]
    return matches[0] if len(matches) == 1 else None


def find_column(name: str, names: Iterable[str], setting: str) -> str:
    names = list(names)
    found = matching_column(name, names)
    if found is None:
        raise InputError(f"{setting}: there is no column {name!r}. {suggestion(name, names)}")
    return found


def natural_order(label: str) -> tuple[object, ...]:
    """Sorts `2` before `10`, and `stage 2` before `stage 10`."""
    if re.fullmatch(r"-?\d+(?:\.\d+)?", label):
        return ("", float(label))
    parts = re.split(r"(\d+)", label.casefold())  # Words and numbers alternate.
    return tuple(float(part) if position % 2 else part for position, part in enumerate(parts))

"""What a column's name suggests. A name is only a hint, as it fails in the next language, so these lists stay short."""

from __future__ import annotations

import re

_PERSON = r"(?:patient|pat|pt|subject|subj|participant|person|individual|paciente)"
_NUMBER = r"(?:id|identifier|no|nr|nbr|num|number|code|key|mrn|uuid)"
_PATIENT = re.compile(rf"(?:.* )?{_PERSON} ?{_NUMBER}|id {_PERSON}|{_PERSON}|mrn|usubjid")
_IDENTIFIER = re.compile(
    r"(?:.* )?(?:id|identifier|uuid|guid|mrn)(?: .*)?"
    rf"|(?:record|case|sample|serial|row|encounter|visit|hospital|study) ?{_NUMBER}|row|index|unnamed 0|no|pid|case"
)
_PERSONAL_NAME = re.compile(
    rf"(?:{_PERSON} ?)?(?:first|last|given|family|sur|fore|full|middle|vor|nach|f|l)? ?names?"
    r"|nombres?|apellidos?|(?:pr[ée])?nom|(?:sobre|cog)?nome"
)
_MEASURE = re.compile(r"\b(?:platelets?|plt|count|load|costs?|charges?|income)\b")
_CODE = re.compile(r"\b(?:icd\w*|code)\b")
_SURVIVAL = r"(?:fu|follow ?up|surv|survival|os|pfs|dfs|rfs)"
_FOLLOW_UP = re.compile(rf"(?:.* )?{_SURVIVAL}(?: .*)?|(?:{_SURVIVAL}|event|[dr])? ?time|duration|t")


def _words(name: str) -> str:
    """`PatientID` and `patient_id` are both `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def names_a_patient(name: str) -> bool:
    return bool(_PATIENT.fullmatch(_words(name)))


def names_an_identifier(name: str) -> bool:
    """It may identify a patient, or as well a visit, a doctor or a row."""
    return names_a_patient(name) or bool(_IDENTIFIER.fullmatch(_words(name)))


def names_a_record(name: str) -> bool:
    """Whether it names no kind of thing, as `doctor_id` does, but the table's own subject."""
    return bool(re.fullmatch(r"(?:record|case|study)? ?(?:id|no|number)|pid|case", _words(name)))


def names_a_person(name: str) -> bool:
    """Whether it holds first names or surnames."""
    return bool(_PERSONAL_NAME.fullmatch(_words(name)))


def names_a_measure(name: str) -> bool:
    """Whether it is a measure whose values are as large as an identifier's, or as a serial date."""
    return bool(_MEASURE.search(_words(name)))


def names_a_code(name: str) -> bool:
    return bool(_CODE.search(_words(name)))


def names_no_event(name: str) -> bool:
    """Whether a yes in this column would mean that the patient has had no event."""
    return bool(re.search(r"\b(?:cens\w*|cnsr|alive|survived|survivor|survival|living|free)\b", _words(name)))


def names_a_follow_up(name: str) -> bool:
    return bool(_FOLLOW_UP.fullmatch(_words(name)))

"""What a column's name, or the form of an id, suggests about it.

These heuristics let miltool find the bag ids, the label and the patients without options, and
leave ids, dates and coordinates out of the features. Most patterns are matched against a name in
lower case, without blanks and punctuation.

`STANDARD_NAMES` has, for each role of a column, the names that give it that role without an option.
A name in an earlier set wins over one in a later set. `split_words` turns "patientAge" into
"patient age".
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from miltool.core.survival import split_words

COORDINATE_ARRAYS = ("coords", "coordinates", "xy", "pos", "positions")  # arrays of x and y
STANDARD_NAMES = {
    "bag": ({"bag", "bagid", "bagname"}, {"molecule", "moleculeid", "moleculename"}, {"id"}),
    "label": ({"baglabel", "bagclass"}, {"label", "class", "classlabel", "target"}),
    "group": ({"baggroup"},),
    "fold": ({"bagfold"},),
    "weight": ({"bagweight"},),
    "instance_truth": ({"instancetruth"},),
}
_ID_WORD = "((submitter|uu?)?ids?|identifier|name|no|nr|num|number|idx|index|(bar)?code|key)"
_PATIENT = re.compile(
    "(bcr|study|unique|anon)?(patient|u?subj(ect)?|donor|participant|person|individual|case|mouse)"
    f"{_ID_WORD}?|(p|pt|pat)id|animal{_ID_WORD}"
)
_SAMPLE_WORD = "(animal|sample|specimen|biopsy|slide|scan|molecule|compound|group)"
_SAMPLE = re.compile(f"{_SAMPLE_WORD}{_ID_WORD}?")
_BOOKKEEPING = re.compile(
    rf"|unnamed\d+|index|name|fold|(comment|note|remark)s?|(conform(ation|er)|file|instance)"
    f"{_ID_WORD}?|(row|event|cell|tile|patch|pose|frame|object)(no|nr|num|number|idx|index)"
)
_COUNTER = re.compile(r"(row|serial|seq|enrol\w*)?(id|index|n|no|nr|number)?|.*order|unnamed\d+")
_ID = re.compile(r"(.*[\W_])?(?i:id)|.*[a-z](Id|ID)")
_PLACE = "(cent(roid|er|re)|coord(inate)?s?|pos(ition)?|location|tile|patch|cell|global|local|array"
_PLACE += "|min|max)"  # the words that may stand beside an axis in the name of a coordinate
_COORDINATE = re.compile(f"{_PLACE}*(?P<axis>[xyz]|row|col)(umn)?{_PLACE}*([uμmn]m|px|pixels?)?")
_TIMESTAMP = re.compile(
    "(acq|acquisition|event)?time(stamp)?(m?s|sec)?|hdrt"
)  # HDR-T is the time column of some flow cytometers
_BACKGROUND = "site|cent(re|er)|hospital|institution|country|cohort|batch|scanner|stain|age|sex"
_BACKGROUND += "|gender|race|ethnicity"
_TRAIT = re.compile(
    rf"\b({_BACKGROUND}|stage|grade|(sub)?type|score|date|year|(day|week|month|year)s"
    r"|(icd|histolog|morpholog|diagnos)\w*|disease|treatment|therapy)\b"
)
_SPLIT = re.compile(r"(data|cv|k)?(splits?|set|subset|partition|folds?)(\d*|no|idx)|is(train|test)")
_SPLIT_VALUE = re.compile(r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|holdout")
_BARCODE = re.compile(  # the start of a sample's id that names its patient, as in TCGA-A1-A0SB
    r"(TCGA.\w\w.\w{4}|TARGET.\d\d.\w{6}|GTEX.[A-Z\d]{4,5}|C3[LN].\d{5}"
    r"|(patient|subject|sub|donor|case)[-_ ]?\d+)(?![A-Z\d])",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**17)  # a wide table asks for each name many times
def name_key(name: str) -> str:
    """Return a name in lower case, without blanks and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_standard_name(name: str, *roles: str) -> bool:
    """Return whether this is one of the `STANDARD_NAMES` of any of these roles."""
    normalized = name_key(name)
    return any(normalized in names for role in roles for names in STANDARD_NAMES[role])


def is_patient_name(name: str) -> bool:
    """Return whether a column is called like the ids of people or animals."""
    return bool(_PATIENT.fullmatch(name_key(name)))


def is_sample_name(name: str) -> bool:
    """Return whether a column is called like the ids of specimens, slides, scans or molecules."""
    return bool(_SAMPLE.fullmatch(name_key(name)))


def is_id_name(name: str) -> bool:
    """Return whether a column's name ends in "id", or is one for patients, samples or bags."""
    is_subject = is_patient_name(name) or is_sample_name(name)
    return bool(_ID.fullmatch(name)) or is_subject or is_standard_name(name, "bag")


@lru_cache(maxsize=2**17)
def is_bookkeeping(name: str) -> bool:
    """Return whether a column has no name, or one for ids, notes or a role such as the label."""
    is_note = bool(_BOOKKEEPING.fullmatch(name_key(name)))
    return is_note or is_id_name(name) or is_standard_name(name, *STANDARD_NAMES)


def is_counter_name(name: str) -> bool:
    """Return whether any table could number its own rows under this name, such as "id" or "no"."""
    return bool(_COUNTER.fullmatch(name_key(name)))


def axis_of(name: str) -> str | None:
    """Return x, y, z, row or col for the name of a coordinate, such as 'Centroid X µm'."""
    if name_key(name) in ("centroid0", "centroid1"):  # as scikit-image calls them
        return "y" if name_key(name) == "centroid0" else "x"
    match = _COORDINATE.fullmatch(name_key(name))
    return match["axis"] if match else None


def is_timestamp_name(name: str) -> bool:
    """Return whether a column is called like the time of a measurement, as in a cytometer."""
    return bool(_TIMESTAMP.fullmatch(name_key(name)))


def is_date_name(name: str) -> bool:
    """Return whether "date" is one of the name's words. The substring test only saves time."""
    return "date" in name_key(name) and "date" in split_words(name).split()


def is_label_name(name: str) -> bool:
    """Return whether this is a standard name of the label, or ends in "label"."""
    return is_standard_name(name, "label") or name_key(name).endswith(("label", "labels"))


def is_background_name(name: str) -> bool:
    """Return whether a column gives a bag's site, batch or demographics, seldom to be predicted."""
    return bool(re.fullmatch(rf"({_BACKGROUND})( \w)*", split_words(name)))


def is_trait_name(name: str) -> bool:
    """Return whether a column holds what unrelated bags may share, such as an age or a stage."""
    return bool(_TRAIT.search(split_words(name)))


def suggests_non_feature(name: str) -> bool:
    """Return whether its name alone may rule a column out as a feature."""
    return is_bookkeeping(name) or is_date_name(name) or is_label_name(name)


def is_train_test_split(name: str, values: Sequence[str]) -> bool:
    """Return whether a column tells training bags from test bags, by its name or its values."""
    has_split_values = len(values) > 1 and all(_SPLIT_VALUE.fullmatch(name_key(v)) for v in values)
    return has_split_values or bool(_SPLIT.fullmatch(name_key(name)))


def strip_zero_fraction(value: str) -> str:
    """Turn 7.0 into 7. pandas writes whole ids that way if their column has a missing value."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", value) if value.endswith("0") else value


def strip_leading_zeros(value: str) -> str:
    """Remove the leading zeros and the dash before an id's number: P007 and P-7 become P7."""
    return re.sub(r"(?<=[^\W\d])[-_ ]0*(?=\d)|(?<!\d)0+(?=\d)", "", value)


def patient_prefix(barcode: str) -> str:
    """Return the start of an id that names the patient, as in The Cancer Genome Atlas; or ''."""
    match = _BARCODE.match(barcode.rpartition("/")[2])
    return match[0] if match else ""

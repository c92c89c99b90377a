"""What the name of a column, or the form of an id, tells."""

import re
from collections.abc import Sequence
from functools import lru_cache

from miltool.core.survival import words_of

COORDINATE_ARRAYS = ("coords", "coordinates", "xy", "pos", "positions")
# The names that need no option, as `key` spells them. An earlier set wins over a later one.
EVIDENT = {
    "bag": ({"bag", "bagid", "bagname"}, {"molecule", "moleculeid", "moleculename"}, {"id"}),
    "label": ({"baglabel", "bagclass"}, {"label", "class", "classlabel", "target"}),
    "group": ({"baggroup"},),
    "fold": ({"bagfold"},),
    "weight": ({"bagweight"},),
    "instance_truth": ({"instancetruth"},),
}
_NUMBER = "((submitter|uu?)?ids?|identifier|name|no|nr|num|number|idx|index|(bar)?code|key)"
_PATIENT = re.compile(
    "(bcr|study|unique|anon)?(patient|u?subj(ect)?|donor|participant|person|individual|case|mouse)"
    f"{_NUMBER}?|(p|pt|pat)id|animal{_NUMBER}"
)
_SAMPLE = re.compile(
    f"(animal|sample|specimen|biopsy|slide|scan|molecule|compound|group){_NUMBER}?"
)
_BOOKKEEPING = re.compile(
    rf"|unnamed\d+|index|name|fold|(comment|note|remark)s?|(conform(ation|er)|file|instance){_NUMBER}?"
    f"|(row|event|cell|tile|patch|pose|frame|object)(no|nr|num|number|idx|index)"
)
_COUNTER = re.compile(r"(row|serial|seq|enrol\w*)?(id|index|n|no|nr|number)?|.*order|unnamed\d+")
_ID = re.compile(r"(.*[\W_])?(?i:id)|.*[a-z](Id|ID)")
_PLACE = "(cent(roid|er|re)|coord(inate)?s?|pos(ition)?|location|tile|patch|cell|global|local|array"
_PLACE += "|min|max)"
_COORDINATE = re.compile(f"{_PLACE}*(?P<axis>[xyz]|row|col)(umn)?{_PLACE}*([uμmn]m|px|pixels?)?")
_CLOCK = re.compile("(acq|acquisition|event)?time(stamp)?(m?s|sec)?|hdrt")
_ORIGIN = "site|cent(re|er)|hospital|institution|country|cohort|batch|scanner|stain|age|sex|gender"
_ORIGIN += "|race|ethnicity"
_TRAIT = re.compile(
    rf"\b({_ORIGIN}|stage|grade|(sub)?type|score|date|year|(day|week|month|year)s"
    r"|(icd|histolog|morpholog|diagnos)\w*|disease|treatment|therapy)\b"
)
_SPLIT = re.compile(r"(data|cv|k)?(splits?|set|subset|partition|folds?)(\d*|no|idx)|is(train|test)")
_SPLIT_VALUE = re.compile(r"train(ing)?|test(ing)?|val(id(ation)?)?|dev|holdout")
_ENDING = re.compile(
    r"\.(ome\.)?(svs|ndpi|tiff?|btf|mrxs|scn|vms|vmu|vsi|bif|czi|qptiff|isyntax|dcm|png|jpe?g"
    r"|h5|hdf5|pth?|np[yz]|parquet|csv)$",
    re.IGNORECASE,
)
_BARCODE = re.compile(
    r"(TCGA.\w\w.\w{4}|TARGET.\d\d.\w{6}|GTEX.[A-Z\d]{4,5}|C3[LN].\d{5}"
    r"|(patient|subject|sub|donor|case)[-_ ]?\d+)(?![A-Z\d])",
    re.IGNORECASE,
)


@lru_cache(maxsize=2**17)  # a wide table asks for each name many times
def key(name: str) -> str:
    """Spell a name without its case, blanks and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_evident(name: str, *roles: str) -> bool:
    plain = key(name)
    return any(plain in names for role in roles for names in EVIDENT[role])


def is_patient(name: str) -> bool:
    return bool(_PATIENT.fullmatch(key(name)))


def is_sample(name: str) -> bool:
    return bool(_SAMPLE.fullmatch(key(name)))


def is_id_name(name: str) -> bool:
    return (
        bool(_ID.fullmatch(name)) or is_patient(name) or is_sample(name) or is_evident(name, "bag")
    )


@lru_cache(maxsize=2**17)
def is_bookkeeping(name: str) -> bool:
    """Whether a column is called as ids, notes and the columns with a role are."""
    return bool(_BOOKKEEPING.fullmatch(key(name))) or is_id_name(name) or is_evident(name, *EVIDENT)


def is_counter(name: str) -> bool:
    """Whether any table may have a column of this name that counts its own rows."""
    return bool(_COUNTER.fullmatch(key(name)))


def axis_of(name: str) -> str | None:
    """Give x, y, z, row or col for the name of a coordinate, such as 'Centroid X µm'."""
    if key(name) in ("centroid0", "centroid1"):  # as scikit-image calls them
        return "yx"[int(key(name)[-1])]
    return found["axis"] if (found := _COORDINATE.fullmatch(key(name))) else None


def is_clock(name: str) -> bool:
    return bool(_CLOCK.fullmatch(key(name)))


def names_a_date(name: str) -> bool:
    return "date" in key(name) and "date" in words_of(name).split()


def names_a_label(name: str) -> bool:
    return is_evident(name, "label") or key(name).endswith(("label", "labels"))


def is_origin(name: str) -> bool:
    """Whether a column tells where or whom a bag is from, which is seldom to be predicted."""
    return bool(re.fullmatch(rf"({_ORIGIN})( \w)*", words_of(name)))


def is_trait(name: str) -> bool:
    """Whether a column holds what unrelated bags have in common, such as an age or a site."""
    return bool(_TRAIT.search(words_of(name)))


def may_be_no_feature(name: str) -> bool:
    """Whether its name may rule a column out, before its values are known."""
    return is_bookkeeping(name) or names_a_date(name) or names_a_label(name)


def is_split(name: str, values: Sequence[str]) -> bool:
    """Whether a column tells training bags from test bags, by its name or by its values."""
    are_parts = len(values) > 1 and all(_SPLIT_VALUE.fullmatch(key(value)) for value in values)
    return are_parts or bool(_SPLIT.fullmatch(key(name)))


def without_fraction(value: str) -> str:
    """Undo what pandas does to the id 7 if its column has a missing value, which is 7.0."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", value) if value.endswith("0") else value


def without_zeros(value: str) -> str:
    """Spell P007 and P-7 as P7."""
    return re.sub(r"(?<=[^\W\d])[-_ ]0*(?=\d)|(?<!\d)0+(?=\d)", "", value)


def bare_id(value: str) -> str:
    """Spell an id as its file is called. Sheets often add the ending of the image, such as .svs."""
    return _ENDING.sub("", without_fraction(value))


def patient_in(barcode: str) -> str:
    """Give the start of an id that names the patient, as TCGA's barcodes have; or else ''."""
    return found[0] if (found := _BARCODE.match(barcode.rpartition("/")[2])) else ""

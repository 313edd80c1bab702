"""Files that a person saved, as text."""

from pathlib import Path

import regex
from charset_normalizer import from_bytes

from crec_lab.errors import InputError
from crec_lab.lab.support.files import read_bytes

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Any bytes pass for Windows-1252, but the code pages of other languages look like this in it.
_GARBLED = regex.compile(r"[^\x00-\x7f\s«»“”„‘’…–—]{3}|\p{L}[¹³¿¼¾ˆ‚ƒ]\p{L}|\p{Ll}[ŽŠŸ]")


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def decode(content: bytes, name: object) -> str:
    found = from_bytes(content, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False)
    readings = {match.encoding: str(match) for match in found}
    encoding = next((encoding for encoding in ENCODINGS if encoding in readings), None)
    if encoding is None or (encoding == "cp1252" and _GARBLED.search(readings[encoding])):
        raise InputError(
            f"{name} is not text, or is in a regional encoding that cannot be told from others. "
            "Save it as UTF-8; in Excel, as CSV UTF-8."
        )
    return readings[encoding]

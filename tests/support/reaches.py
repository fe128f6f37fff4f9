"""The values of the stack's Reach parameter, as the program defines them."""

from .models import every_type

# For each reach that a type can need, the reaches that cover such a type.
_COVERED_BY = {kind["reach"]: kind["covered_by"] for kind in every_type().values()}
REACHES = _COVERED_BY["none"]  # all of them, narrowest first


def covers(reach, needed):
    return reach in _COVERED_BY[needed]

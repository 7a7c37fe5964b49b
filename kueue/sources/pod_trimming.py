"""Drops the parts of a pod's JSON that have no bearing on the room that it takes, before it is decoded.

Its managed fields and all of its status but the phase are more than half of a pod. On a cluster of 150,000 pods,
decoding them takes over a second. The API server writes a pod's fields in a fixed order:

    {"metadata":{...,"managedFields":[...]},"spec":{...},"status":{"phase":"Running",...}}

No JSON string can hold the bytes that are searched for, because its quotes would be escaped. A part that is written in
any other way is kept.
"""

import re

_MANAGED_FIELDS = b',"managedFields":['
_END_OF_LIST_AND_METADATA = b']},"spec":{'
# An entry ends with its field set or its subresource. No other list in the metadata ends like that.
_ENDS_OF_AN_ENTRY = (b'}}', b'"subresource":"status"}')
_STATUS = b',"status":{'
_UP_TO_THE_PHASE = re.compile(rb',"status":\{(?:"observedGeneration":\d+,)?"phase":"\w+"')


def trim_pod(text: bytes) -> bytes:
    """Return the pod without its managed fields, and with only the phase of its status."""
    fields_at = text.find(_MANAGED_FIELDS)
    fields_end = text.find(_END_OF_LIST_AND_METADATA, fields_at)
    if not (0 < fields_at < fields_end and text.endswith(_ENDS_OF_AN_ENTRY, 0, fields_end)):
        return text
    phase = _UP_TO_THE_PHASE.match(text, max(text.find(_STATUS, fields_end), fields_end))
    rest = text[fields_end + 1 : phase.end()] + b'}}' if phase else text[fields_end + 1 :]
    return text[:fields_at] + rest

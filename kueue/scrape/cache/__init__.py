"""The fast path, which gives the Agent the same series and sums as the plain path in `pipeline`.

A line of the page is a sample name, a label set and a value. The base class's own logic decides, once each, how a label
set is tagged (`label_sets`) and how a sample name is submitted (`rules`). Reading a line is then two look-ups
(`lines`), and a line that was on the last page is not read at all (`family_cache`). A `.bucket` that stands still is
not sent either (`resend`). Any family or option that this cannot serve takes the plain path.
"""

"""Prints one text field of a spec's first COUNT events, using only PCP's own Python module.

    /usr/bin/python3 events.py 10 sched:sched_process_exec filename
"""
import ctypes
import sys
import time

import cpmapi
from pcp import pmapi

BATCH = 1000


def subscribe(context, spec):
    """Stores the spec in trace.events.  The module has no short way to store a string."""
    text = spec.encode() + b"\0"
    header = pmapi.pmValueBlock(vtype=cpmapi.PM_TYPE_STRING, vlen=4 + len(text))
    block = ctypes.create_string_buffer(bytes(header)[:4] + text)
    values = pmapi.pmValueSet(context.pmLookupName("trace.events")[0], 1, cpmapi.PM_VAL_SPTR)
    values.vlist[0].inst = -1
    values.vlist[0].value.pval = ctypes.cast(block, ctypes.POINTER(pmapi.pmValueBlock))
    result = pmapi.pmResult()
    result.numpmid, result.vset[0] = 1, ctypes.pointer(values)
    context.pmStore(ctypes.pointer(result))


def main(count, spec, field):
    group = pmapi.fetchgroup(cpmapi.PM_CONTEXT_HOST, "unix:")
    subscribe(group.get_context(), f"{spec}; set batch={BATCH}")
    events = group.extend_event("trace.events", f"trace.field.string.{field}", maxnum=BATCH)
    # A fetch group passes over gaps, and would make a rate of this counter.
    missed = group.extend_item("trace.client.missed", scale="instant")
    while count > 0:
        time.sleep(0.05)
        group.fetch()
        for when, value in events()[:count]:
            print(when, ascii(value()))  # traced programs choose this text
            count -= 1
    print(missed(), "missed", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) != 4 or not sys.argv[1].isdecimal() or int(sys.argv[1]) == 0:
        sys.exit("usage: events.py COUNT SPEC FIELD")
    try:
        main(int(sys.argv[1]), *sys.argv[2:])
    except pmapi.pmErr as error:
        sys.exit(f"events.py: {error.message()}")

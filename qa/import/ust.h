/* ust.h - the tracepoint of ust.c.  LTTng includes it several times. */
/* clang-format off */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER demo
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "import/ust.h"

#if !defined(KTRACE_QA_UST_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define KTRACE_QA_UST_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_ENUM(demo, colour, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_value("red", 0)
    lttng_ust_field_enum_range("green", 1, 2)))

LTTNG_UST_TRACEPOINT_EVENT(demo, step, LTTNG_UST_TP_ARGS(int, i, const short *, list), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(int, down, -i)
    lttng_ust_field_integer_hex(uint64_t, mask, ~(uint64_t)i)
    lttng_ust_field_float(float, half, i % 100 / 2.0F)
    lttng_ust_field_float(double, tenth, i % 100 / 10.0)
    lttng_ust_field_string(word, i % 2 ? "odd" : "a, \"b\"")
    lttng_ust_field_enum(demo, colour, int, colour, i % 4)
    lttng_ust_field_sequence(short, list, list, unsigned, i % 4)))

#endif

#include <lttng/tracepoint-event.h>

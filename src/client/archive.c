#include "client/archive.h"

#include "base/clock.h"

#include <errno.h>
#include <math.h>

static int set_zone(const struct archive *archive, const struct options *options, struct why *why)
{
    const char *zone =
        options->host_zone ? pmev_reader_label(archive->reader)->zone : options->timezone;
    int code = zone ? pmNewZone(zone) : 0;

    return code < 0 ? why_set(why, code, "cannot set the time zone: %s", pmErrStr(code)) : 0;
}

/* libpcp can come out a nanosecond short of a time of day, which would miss the very event that
 * it was copied from. */
static uint64_t to_nsec(struct timespec time, const char *text)
{
    const char *point = strchr(text, '@') ? strchr(text, '.') : NULL;

    if (point && llround(strtod(point, NULL) * CLOCK_SEC) == time.tv_nsec + 1)
        time.tv_nsec++;
    return time.tv_sec < 0 ? 0 : (uint64_t)time.tv_sec * CLOCK_SEC + (uint64_t)time.tv_nsec;
}

/* An end that is not given is open, as a backlog is older than the archive that holds it. */
static int set_window(struct archive *archive, const struct options *options, struct why *why)
{
    struct timespec start, finish, origin;
    uint64_t bounds[2];
    char *error = NULL;

    pmev_reader_bounds(archive->reader, &bounds[0], &bounds[1]);
    struct timespec first = clock_timespec(bounds[0]), last = clock_timespec(bounds[1]);
    char *from = options_time_for_libpcp(options->start),
         *to = options_time_for_libpcp(options->finish);
    int code = pmParseHighResTimeWindow(from, to, NULL, NULL, &first, &last, &start, &finish,
                                        &origin, &error);
    free(error);
    free(from);
    free(to);
    if (code < 0)
        return why_set(why, -EINVAL,
                       "-S and -T need times such as 10s from the start, -10s from the end, or "
                       "@03:04:05");
    if (options->start)
        archive->window.start = to_nsec(start, options->start);
    if (options->finish)
        archive->window.finish = to_nsec(finish, options->finish);
    if (archive->window.start > bounds[1])
        return why_set(why, -EINVAL, "-S is after the end of the archive, which lasts %.3f s",
                       (double)(bounds[1] - bounds[0]) / CLOCK_SEC);
    if (archive->window.start > archive->window.finish)
        return why_set(why, -EINVAL, "-T is before -S");
    return 0;
}

int archive_open(struct archive *archive, const struct options *options, struct why *why)
{
    *archive = (struct archive){ .window.finish = HISTORY_FOREVER };
    int code = pmev_reader_open(options->archive, &archive->reader, why_text(why));

    if (code < 0 || (code = set_zone(archive, options, why)) < 0)
        return code;
    return options->start || options->finish ? set_window(archive, options, why) : 0;
}

bool archive_holds(const struct archive *archive, const char *name)
{
    const struct pmev_metric *metric = NULL;

    while ((metric = pmev_reader_metrics(archive->reader, metric)) &&
           strcmp(metric->name, name) != 0)
        continue;
    return metric;
}

int archive_request(const struct archive *archive, const char *spec, struct request *request,
                    struct replay_request *out, struct why *why)
{
    int code = request_init(request, spec, why);

    if (code < 0)
        return code;
    *out = (struct replay_request){ request->text, request->stream ? request->metric : NULL,
                                    archive->window };
    /* Unless a logger has kept the statistic's own tables, it is counted afresh. */
    if (request->stream && strcasestr(spec, "stats:") == spec + strspn(spec, " \t\r\n") &&
        !archive_holds(archive, request->metric))
        *out = (struct replay_request){ spec, NULL, archive->window };
    return 0;
}

int archive_replay(struct archive *archive, const char *spec, struct why *why)
{
    struct request request;
    struct replay_request wanted;
    int code = archive_request(archive, spec, &request, &wanted, why);

    return code < 0 ? code : replay_new(archive->reader, &wanted, &archive->replay, why);
}

void archive_close(struct archive *archive)
{
    replay_free(archive->replay);
    pmev_reader_close(archive->reader);
    *archive = (struct archive){ 0 };
}

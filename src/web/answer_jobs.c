/* answer_jobs.c - starting a job, waiting for it, and taking its result. */
#include "web/answers.h"
#include "web/json.h"

int answer_start(struct call *call)
{
    struct job_request request = { .session = call->session,
                                   .trace = call->trace,
                                   .text = call->body,
                                   .choice = call->argument(call->context, "choice") ?: "" };
    int64_t least = 0, most = -1;
    int code;

    if ((code = call_option(call, "least", 0, INT64_MAX, &least)) < 0 ||
        (code = call_option(call, "most", least, INT64_MAX, &most)) < 0 ||
        (call_has(call, "id") && (code = call_event(call, &request.event, &request.open)) < 0))
        return code;
    request.least = (uint64_t)least;
    request.most = (uint64_t)most;
    if ((code = call_excerpt(call, &request.excerpt)) >= 0)
        code = jobs_start(call->jobs, call->argument(call->context, "kind") ?: "", &request,
                          &call->why);
    excerpt_clear(&request.excerpt);
    output_print(&call->out, "\"job\":%d,", code);
    return code;
}

/* As with a check, the work's failure is the answer. */
int answer_ready(struct call *call)
{
    struct job *job;
    int code = call_job(call, &job);

    if (code < 0)
        return code;
    if ((code = job_poll(job, &call->why)) < 0)
        json_text(&call->out, "failure", call->why.text);
    output_print(&call->out, "\"ready\":%s,", code > 0 ? "true" : "false");
    return 0;
}

int answer_cancel(struct call *call)
{
    struct job *job;
    int code = call_job(call, &job);

    if (code >= 0)
        job_clear(job);
    return code == -ENOENT ? 0 : code;
}

int answer_download(struct call *call)
{
    struct job *job;
    int fd = call_job(call, &job);

    if (fd < 0 || (fd = job_open(job, &call->why)) < 0)
        return fd;
    call->file = fd;
    memcpy(call->file_name, job->file, sizeof(call->file_name));
    job_clear(job);
    return 0;
}

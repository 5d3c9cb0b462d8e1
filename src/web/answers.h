/* answers.h - those of api.c's endpoints that have files of their own. */
#ifndef KTRACE_WEB_ANSWERS_H
#define KTRACE_WEB_ANSWERS_H

#include "web/arguments.h"

int answer_events(struct call *call);
int answer_latency(struct call *call);
int answer_event(struct call *call);

int answer_start(struct call *call);
int answer_ready(struct call *call);
int answer_cancel(struct call *call);
int answer_download(struct call *call);

#endif

/* commands.h - the subcommands.  Each returns the exit status. */
#ifndef KTRACE_COMMANDS_H
#define KTRACE_COMMANDS_H

#include "client/options.h"

int calls_main(const struct options *options);
int check_main(const struct options *options);
int diff_main(const struct options *options);
int export_main(const struct options *options);
int doctor_main(const struct options *options);
int list_main(const struct options *options);
int profile_main(const struct options *options);
int record_main(const struct options *options);
int sandbox_main(const struct options *options);
int snapshot_main(const struct options *options);
int unroll_main(const struct options *options);
int watch_main(const struct options *options);
int web_main(const struct options *options);
int why_main(const struct options *options);

#endif

/* The latest slow commands, for SLOWLOG. Any thread may add to it. */
#ifndef EMB_SERVER_SLOWLOG_H
#define EMB_SERVER_SLOWLOG_H

#include "commands/command.h"

/* Release it with free. */
struct emb_slowlog *emb_slowlog_new(void);

void emb_slowlog_add(const emb_call *call, int64_t duration_us);

#endif

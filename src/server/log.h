/* The server's messages to its operator, on standard error. Any thread may write one. */
#ifndef EMB_SERVER_LOG_H
#define EMB_SERVER_LOG_H

#include "persist/persist.h"

void emb_log(emb_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif

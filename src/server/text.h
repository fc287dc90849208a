/* Long texts, printed with stdio. */
#ifndef EMB_SERVER_TEXT_H
#define EMB_SERVER_TEXT_H

#include "commands/command.h"

/* Replies with one bulk string of all that `print` writes. */
emb_status emb_reply_printed(emb_call *call, emb_status (*print)(emb_call *call, FILE *out));

/* The Redis version whose protocol and replies we follow; clients choose features by it. */
#define EMB_REDIS_VERSION "7.0.0"

#endif

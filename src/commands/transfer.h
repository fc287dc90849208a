/* What a client holds between the commands that move whole tables in and out. */
#ifndef EMB_COMMANDS_TRANSFER_H
#define EMB_COMMANDS_TRANSFER_H

#include "store/store.h"

/* All zeros holds nothing. */
typedef struct emb_holdings {
    uint64_t token;  /* in the names of its staged tables */
    uint64_t staged; /* how many it has made */
    struct emb_dump *dump;
    int64_t dump_read_us; /* when the client last asked for some of it */
} emb_holdings;

/* The front end calls this when a client leaves. */
void emb_holdings_release(emb_holdings *holdings, emb_session *session);

/* Ends the client's dump, if it has one. */
void emb_dump_end(emb_holdings *holdings);

#endif

/* The three spellings of a server's address. */
#ifndef EMB_CLIENT_ADDRESS_H
#define EMB_CLIENT_ADDRESS_H

#include "base/error.h"

typedef struct emb_address {
    char *place;      /* a host, or the path of a socket */
    int port;         /* 0 for a Unix socket */
    char *user;       /* or NULL for the default one */
    char *password;   /* or NULL */
    int64_t replicas; /* how many must confirm a write to a cluster */
    char *label;      /* for messages: holds no password */
} emb_address;

/* Takes HOST:PORT, redis://[[USER]:PASSWORD@]HOST:PORT[?wait=N] or unix:///PATH. An error never
 * repeats the text, which may hold a password. Free the address after a failure too. */
emb_status emb_address_parse(const char *text, emb_address *address, emb_error *error);

void emb_address_free(emb_address *address);

#endif

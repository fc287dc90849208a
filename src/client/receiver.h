/* Reads the replies of one connection. Blobs go from the socket straight to a request's sinks;
 * hiredis parses the rest. */
#ifndef EMB_CLIENT_RECEIVER_H
#define EMB_CLIENT_RECEIVER_H

#include "client/request.h"

typedef enum emb_receiver_state {
    EMB_RECEIVER_BETWEEN_REPLIES,
    EMB_RECEIVER_PARSING,
    EMB_RECEIVER_SINKING
} emb_receiver_state;

/* All zeros is ready for a new connection. */
typedef struct emb_receiver {
    redisReader *parser;
    emb_receiver_state state;
    size_t sinks_begun;
    char *blob; /* where the next `blob_bytes` of the stream go */
    size_t blob_bytes;
    size_t skip_bytes; /* how many to drop after them */
    size_t start, end; /* of what `buffer` holds */
    char buffer[16 * 1024];
} emb_receiver;

/* Uses what was received so far for `request`, the oldest without a reply, and ends the request if
 * that is enough. EMB_ERR means that the stream is not RESP, and of no further use. */
emb_status emb_receiver_consume(emb_receiver *receiver, emb_request *request, emb_error *error);

/* Receives once, when emb_receiver_consume needs more. Returns as recv() does. */
ssize_t emb_receiver_fill(emb_receiver *receiver, const emb_request *request, int socket,
                          bool blocking);

/* Forgets the connection, and frees what the receiver holds. */
void emb_receiver_reset(emb_receiver *receiver);

#endif

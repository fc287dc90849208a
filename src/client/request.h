/* One command on its way to the server, and the place for its reply. */
#ifndef EMB_CLIENT_REQUEST_H
#define EMB_CLIENT_REQUEST_H

#include <hiredis.h>
#include <sys/uio.h>

#include "base/scratch.h"

#define EMB_WORD(literal) ((emb_bytes){"" literal, sizeof(literal) - 1})

enum {
    EMB_MAX_SINKS = 4,
    EMB_LONGEST_COPIED_WORD_BYTES = 1024 /* below it, a copy is cheaper than a piece of its own */
};

/* Where a string of the reply goes, with no copy on the way. One that does not fit is skipped. */
typedef struct emb_sink {
    void *data;
    size_t capacity_bytes;
    size_t got_bytes; /* how long the string was */
} emb_sink;

/* All zeros is an empty request. */
typedef struct emb_request {
    struct emb_request *prev, *next;
    emb_scratch memory; /* lives until the request is cleared */

    struct iovec *pieces;
    size_t piece_count;
    size_t sent_pieces;
    size_t sent_bytes; /* of the next piece */
    bool repeatable;   /* running it twice does no harm */
    bool delivered;    /* some connection took all of it, so it may have run */
    bool resent;       /* and that connection was lost before the reply */
    int64_t began_us;  /* for a write with ONCE; else 0 */

    /* One sink takes a string; more take an array of as many strings. */
    emb_sink sinks[EMB_MAX_SINKS];
    size_t sink_count;
    int *descriptor; /* if not NULL, receives the one that comes with the reply */

    bool ended;
    redisReply *reply; /* unless it went to the sinks */
    emb_error error;   /* its code is EMB_OK unless the request failed */
} emb_request;

/* Sets the command. Long words are not copied, and must stay until the request has ended. */
emb_status emb_request_encode(emb_request *request, const emb_bytes *words, size_t count,
                              emb_error *error);

static inline bool emb_request_is_sent(const emb_request *request)
{
    return request->sent_pieces == request->piece_count;
}

/* Sends what `socket` takes without waiting, of `first` and those queued after it. Gives false,
 * with errno, if that is nothing. */
bool emb_request_send(emb_request *first, int socket);

/* Ends the request with `reply`, which it takes over. An error reply becomes its error. */
void emb_request_answer(emb_request *request, redisReply *reply);

/* Makes the request empty, and keeps a modest amount of memory for the next. */
void emb_request_clear(emb_request *request);

void emb_request_free(emb_request *request);

/* Empty for a reply that is no string. */
static inline emb_bytes emb_reply_bytes(const redisReply *reply)
{
    return (emb_bytes){reply->str ? reply->str : "", reply->len};
}

/* The value at a key of a map, or NULL. */
redisReply *emb_map_field(const redisReply *map, const char *key);

#endif

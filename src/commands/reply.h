/* How a handler answers, whatever carries the answer.
 *
 * A handler that returns an error has its reply so far taken back. Running out of room is noted in
 * `failure` and ignores what follows, so handlers need not check each call. */
#ifndef EMB_COMMANDS_REPLY_H
#define EMB_COMMANDS_REPLY_H

#include "base/error.h"

typedef struct emb_reply emb_reply;

typedef struct emb_reply_ops {
    void (*status)(emb_reply *reply, const char *text);
    void (*error)(emb_reply *reply, const char *code, const char *message);
    void (*integer)(emb_reply *reply, int64_t value);
    void (*real)(emb_reply *reply, emb_bytes digits);
    void (*bulk)(emb_reply *reply, emb_bytes bytes);
    void (*null)(emb_reply *reply);
    void (*array)(emb_reply *reply, size_t count);
    void (*map)(emb_reply *reply, size_t pairs);

    /* Refuses, before any work is done, a reply that could be this large and is over the limit. */
    emb_status (*allow)(emb_reply *reply, size_t bytes, emb_error *error);

    /* Begins a bulk string of exactly `bytes`, and returns where to write it; or NULL and an error.
     */
    char *(*open_blob)(emb_reply *reply, size_t bytes, emb_error *error);

    /* Says that `bytes` more of it are written, and returns where the rest goes. Unless they were
     * the last, they may be sent at once, so the handler can no longer fail. */
    char *(*advance)(emb_reply *reply, size_t bytes);
} emb_reply_ops;

struct emb_reply {
    const emb_reply_ops *ops;
    emb_status failure;
};

/* These return EMB_OK, so that a handler can end with one. */

static inline emb_status emb_reply_status(emb_reply *reply, const char *text)
{
    reply->ops->status(reply, text);
    return EMB_OK;
}

static inline emb_status emb_reply_ok(emb_reply *reply)
{
    return emb_reply_status(reply, "OK");
}

/* For a code that is no emb_status. */
static inline emb_status emb_reply_error(emb_reply *reply, const char *code, const char *message)
{
    reply->ops->error(reply, code, message);
    return EMB_OK;
}

static inline emb_status emb_reply_integer(emb_reply *reply, int64_t value)
{
    reply->ops->integer(reply, value);
    return EMB_OK;
}

static inline emb_status emb_reply_bulk(emb_reply *reply, emb_bytes bytes)
{
    reply->ops->bulk(reply, bytes);
    return EMB_OK;
}

static inline emb_status emb_reply_text(emb_reply *reply, const char *text)
{
    return emb_reply_bulk(reply, emb_bytes_of(text));
}

static inline emb_status emb_reply_null(emb_reply *reply)
{
    reply->ops->null(reply);
    return EMB_OK;
}

static inline emb_status emb_reply_array(emb_reply *reply, size_t count)
{
    reply->ops->array(reply, count);
    return EMB_OK;
}

static inline emb_status emb_reply_map(emb_reply *reply, size_t pairs)
{
    reply->ops->map(reply, pairs);
    return EMB_OK;
}

/* A name, in lower case. */
emb_status emb_reply_name(emb_reply *reply, const char *name);

#endif

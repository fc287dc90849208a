/* What the public handles hold, and the life of a pending request: take, start, wait.
 * Functions here that fail leave the cause in the client's error. */
#ifndef EMB_CLIENT_CLIENT_H
#define EMB_CLIENT_CLIENT_H

#include "client/cluster/cluster.h"
#include "client/link.h"
#include "tensor/literal.h"
#include "view/pooling.h"

struct emb_table_handle {
    emb_client *client;
    emb_table_handle *prev, *next;
    size_t dim;
    emb_dtype dtype;
    size_t state_dim;
    emb_view view;
    uint64_t view_epoch; /* the link's region_epoch that `view` is for; 0 for none */
    emb_bytes name;
    char name_text[];
};

typedef enum emb_lookup_kind {
    EMB_LOOKUP_GET,
    EMB_LOOKUP_PEEK_INIT,
    EMB_LOOKUP_PEEK_ZEROS,
    EMB_LOOKUP_EXISTS
} emb_lookup_kind;

/* A read, as the caller asked for it. */
typedef struct emb_lookup {
    emb_table_handle *table;
    emb_lookup_kind kind;
    const int64_t *ids;
    size_t count;
    void *out;
    emb_dtype dtype;
    bool is_pooled; /* then `out` has a row for each of `bags` */
    emb_bags bags;
} emb_lookup;

/* What a request does that a later read could see. In rising order. */
typedef enum emb_effect { EMB_EFFECT_NONE, EMB_EFFECT_CREATES, EMB_EFFECT_WRITES } emb_effect;

struct emb_pending {
    emb_request request; /* first, so that the link's queue leads here */
    emb_client *client;
    emb_pending *next_made, *next_idle;

    /* For ONCE. The name is drawn with the first write, when `sequence` is 0. */
    char writer[32];
    int64_t sequence;

    struct emb_task {
        emb_table_handle *table;
        emb_effect effect;
        emb_status (*finish)(emb_pending *pending); /* if not NULL, turns a reply into a result */
        size_t *deleted;
        int64_t *step;
        emb_lookup lookup;
        /* Where the server answers only part of `lookup`: which part, and whence the rest came. */
        const size_t *positions;
        size_t position_count;
        emb_view view;
        uint64_t view_epoch;
    } task;
};

struct emb_client {
    emb_table_handle *tables;
    emb_pending *made, *idle;
    size_t made_count;
    emb_scratch scratch;  /* for one local read */
    emb_scratch lent;     /* the outputs of the last program that had no buffers */
    emb_cluster *cluster; /* if not NULL, takes the requests in place of `link` */
    emb_link link;
    emb_error error;
};

/* Gives an empty request, to be passed to emb_pending_start or emb_pending_release. */
emb_status emb_pending_take(emb_client *client, emb_pending **pending);

void emb_pending_release(emb_pending *pending);

/* Queues the command. Releases the request on failure. */
emb_status emb_pending_start(emb_pending *pending, const emb_bytes *words, size_t count);

/* Sends a started request and stores it in `*later`; or waits for it, if `later` is NULL. */
emb_status emb_pending_hand_over(emb_pending *pending, emb_pending **later);

/* Waits for the reply, and gives its status. The request stays the caller's. */
emb_status emb_pending_await(emb_pending *pending);

/* Runs a command to its end. Unless `reply` is NULL, it gets one for the caller to free. */
emb_status emb_client_call(emb_client *client, const emb_bytes *words, size_t count,
                           bool repeatable, redisReply **reply);

/* The same, for a command that lists things, and for one that drops a thing if it exists. */
emb_status emb_client_list(emb_client *client, const emb_bytes *words, size_t count,
                           emb_response **names);
emb_status emb_client_drop(emb_client *client, const emb_bytes *words, size_t count, bool *existed);

/* Adds ONCE and its two words to a write, unless the client never resends. `digits` is room for a
 * number. Releases the request on failure. */
emb_status emb_pending_mark(emb_pending *pending, emb_bytes *words, size_t *count, char *digits);

/* The handle lasts as long as the client, unless it is closed. */
emb_status emb_handle_make(emb_client *client, emb_bytes name, const emb_table_stats *stats,
                           emb_table_handle **table);

/* Checks a call's dtype and count, and gives the size of its rows. */
emb_status emb_handle_measure(const emb_table_handle *table, emb_dtype dtype, size_t count,
                              size_t *rows_bytes);

/* Checks a call's bags. */
emb_status emb_handle_bags(const emb_table_handle *table, const emb_pooling *pooling, size_t count,
                           emb_bags *bags);

/* Writes the two or four words that send bags after their ids, and returns how many. */
size_t emb_bags_words(const emb_bags *bags, emb_bytes *words);

/* The size of a row's optimizer state. */
size_t emb_handle_state_bytes(const emb_table_handle *table);

/* Fails because the table's rows no longer have the handle's dim. */
emb_status emb_handle_outdated(const emb_table_handle *table);

#endif

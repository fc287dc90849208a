/* Commands that go to their slots' nodes all at once. Each follows redirections, and is sent again
 * after a lost connection or a failover if that is safe. */
#ifndef EMB_CLIENT_CLUSTER_FANOUT_H
#define EMB_CLIENT_CLUSTER_FANOUT_H

#include "client/cluster/nodes.h"

typedef struct emb_errand {
    emb_request request;
    unsigned slot;
    size_t partition; /* the owner's own use */
    bool in_doubt;    /* it failed, but may have run */

    bool is_settled;
    emb_node *node;        /* where it was last sent */
    emb_node *detour;      /* where ASK says to send it next */
    emb_request *asking;   /* goes before it on a detour */
    emb_request *wait;     /* goes after it, if it is its node's last */
    emb_request *confirms; /* the WAIT that covers it, or NULL */
} emb_errand;

/* Set the first four fields, and call emb_fanout_begin. */
typedef struct emb_fanout {
    emb_nodes *nodes;
    emb_scratch *memory; /* must outlive it */
    bool repeatable;
    bool writes; /* then it waits for as many replicas as the address asks */
    emb_errand *errands;
    size_t count;
} emb_fanout;

/* Makes room for `most` errands, in place of any that it has had. */
emb_status emb_fanout_begin(emb_fanout *fanout, size_t most, emb_error *error);

/* Long words are borrowed. The caller may then give the errand sinks. */
emb_status emb_fanout_add(emb_fanout *fanout, unsigned slot, const emb_bytes *words, size_t count,
                          emb_errand **errand, emb_error *error);

/* After the first, the second must be called, unless the nodes are abandoned. When it returns, each
 * errand's request has its final reply or error, and no node refers to it. */
void emb_fanout_send(emb_fanout *fanout, emb_deadline *deadline);
void emb_fanout_finish(emb_fanout *fanout, emb_deadline *deadline);

/* Frees the replies. */
void emb_fanout_clear(emb_fanout *fanout);

/* Whether the server answered with an error that begins with the word `code`. */
bool emb_errand_got(const emb_errand *errand, const char *code);

/* The caller frees it. */
redisReply *emb_errand_take_reply(emb_errand *errand);

/* An errand's blob, whether it went to a sink or not. One that did not fit has no `data`. */
emb_bytes emb_errand_blob(const emb_errand *errand);

#endif

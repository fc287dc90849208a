/* One command on its way through a cluster. What fails leaves the cause in the request's error. */
#ifndef EMB_CLIENT_CLUSTER_SPLIT_H
#define EMB_CLIENT_CLUSTER_SPLIT_H

#include <stdio.h>

#include "client/cluster/cluster.h"
#include "client/cluster/fanout.h"
#include "client/cluster/names.h"
#include "tensor/literal.h"

enum { EMB_MOST_SPLIT_WORDS = 128 };

typedef struct emb_split emb_split;

/* How one command is split. */
typedef struct emb_route {
    const char *name;
    size_t fewest_words;
    size_t blob_at; /* the word that must be BLOB, if not 0 */
    bool writes;
    bool is_whole; /* it needs no partitions, waits for all before it, and `plan` runs it through */
    emb_status (*plan)(emb_split *split); /* adds the errands */
    emb_status (*join)(emb_split *split); /* if not NULL, answers once they have all succeeded */
    emb_status (*mend)(emb_split *split); /* if not NULL, does what it can after a failure */
} emb_route;

/* Each ends with a row that has no name. */
extern const emb_route emb_table_routes[], emb_row_routes[], emb_query_routes[];

/* A batch's ids, by partition and otherwise in order. */
typedef struct emb_deal {
    size_t count;
    size_t *starts;      /* of each partition, and then the end */
    uint32_t *positions; /* where each was in the batch */
    int64_t *ids;
} emb_deal;

struct emb_split {
    emb_split *prev, *next;
    emb_cluster *cluster;
    emb_request *request;
    emb_error *error;
    const emb_route *route;
    const emb_bytes *words; /* the second is the table's name */
    size_t word_count;
    size_t partitions;
    emb_deadline deadline;
    emb_fanout fanout;
    emb_deal deal;
    void *notes; /* from `plan` to `join` */
};

/* A command for one partition, as it is put together. */
typedef struct emb_draft {
    emb_bytes words[EMB_MOST_SPLIT_WORDS + 8];
    size_t count;
} emb_draft;

void *emb_split_take(emb_split *split, size_t count, size_t item_bytes);

/* Text that lives as long as the request; on failure it is empty, and the split will fail. */
emb_bytes emb_split_number(emb_split *split, int64_t number);
emb_bytes emb_split_key(emb_split *split, emb_bytes table, size_t partition);

/* Copies the caller's words. */
void emb_draft_begin(emb_draft *draft, const emb_split *split);

/* Makes the draft `command` and a place for the key, and returns it. */
emb_draft *emb_draft_on_key(emb_draft *draft, const char *command);

/* The index of an option's first value, among the words from `first` on; or 0. */
size_t emb_split_option(const emb_split *split, size_t first, const char *keyword);

/* Starts a round of up to `most` errands, adds them, and runs it. Running fails if any errand does,
 * with a message that says which. The second word of a draft becomes the partition's key. */
emb_status emb_split_begin(emb_split *split, size_t most);
emb_status emb_split_add(emb_split *split, emb_bytes table, size_t partition, emb_draft *draft,
                         emb_errand **errand);
emb_status emb_split_run(emb_split *split);

/* As emb_split_add, for the split's table. The server checks the number of partitions. */
emb_status emb_split_add_checked(emb_split *split, size_t partition, emb_draft *draft,
                                 emb_errand **errand);

/* Runs a command on the partitions from `first` up to `end`. One that only reads can be resent. */
emb_status emb_split_run_on(emb_split *split, emb_bytes table, size_t first, size_t end,
                            emb_draft *draft, bool writes);

/* The outcome of a round that has finished. */
emb_status emb_split_outcome(emb_split *split);

/* answer.c */

/* Answers with an errand's reply, or with one that is spelled in RESP. */
emb_status emb_split_adopt(emb_split *split, emb_errand *errand);
emb_status emb_split_answer(emb_split *split, const char *resp);

/* Has `write` print a reply in RESP, and gives it parsed, for the caller to free. */
typedef void emb_reply_writer(FILE *out, const void *context);
emb_status emb_split_compose(emb_split *split, emb_reply_writer *write, const void *context,
                             redisReply **reply);
void emb_print_bulk(FILE *out, const void *bytes);

/* Returns where to write an answer of one blob, or NULL; the second call then gives it. */
void *emb_split_open_blob(emb_split *split, size_t bytes);
emb_status emb_split_close_blob(emb_split *split, emb_bytes blob);

/* Fails because the partitions' replies do not fit together. */
emb_status emb_split_mismatch(emb_split *split);

/* cluster.c */

/* Gives the split the whole of the client's timeout again. */
void emb_split_restart_deadline(emb_split *split);

/* Runs the command as it is, on the node that has its first argument, or on any. */
emb_status emb_split_pass_on(emb_split *split);

/* tables.c: asks how many partitions a table has. Its description stays in the first errand. */
emb_status emb_split_describe(emb_split *split, emb_bytes table, size_t *partitions);

/* nearest.c */
emb_status emb_plan_nearest(emb_split *split);
emb_status emb_join_nearest(emb_split *split);

/* deal.c */

/* Deals the ids that are in word `at`. */
emb_status emb_deal_ids(emb_split *split, size_t at);

/* Word `at`, which has an item for each id, in the order of the deal. */
emb_status emb_deal_items(emb_split *split, size_t at, emb_bytes *items);

/* A partition's part of such items. */
emb_bytes emb_deal_share(const emb_deal *deal, emb_bytes items, size_t partition);

#endif

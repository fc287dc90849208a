/* Rows as strings in a cluster of up to three primaries, at its best: all the keys of a node share
 * one slot, so that one MGET takes many, and every node gets its commands before any is awaited. */
#include "link.h"

enum { MOST_NODES = 3, KEYS_PER_COMMAND = 128 };

/* Their slots are 3300, 7365 and 15495: one in each third. */
static const char tags[MOST_NODES][4] = {"{b}", "{c}", "{a}"};

typedef struct sharded {
    const bench_job *job;
    size_t node_count;
    struct node {
        bench_link *link;
        uint32_t *positions;
        size_t count;
    } nodes[MOST_NODES];
} sharded;

static void *open_sharded(const bench_job *job)
{
    sharded *self = bench_allocate(sizeof *self);
    char *addresses =
        memcpy(bench_allocate(strlen(job->address) + 1), job->address, strlen(job->address));
    self->job = job;
    for (char *rest = addresses; rest && self->node_count < MOST_NODES;)
        self->nodes[self->node_count++] = (struct node){
            bench_link_open(strsep(&rest, ",")), bench_allocate(job->batch * sizeof(uint32_t)), 0};
    free(addresses);
    return self;
}

static void send_commands(sharded *self, size_t number, bench_batch batch, bool writes)
{
    const struct node *node = &self->nodes[number];
    char key[3 + sizeof(int64_t)];
    memcpy(key, tags[number], 3);
    for (size_t i = 0; i < node->count; i++) {
        if (i % KEYS_PER_COMMAND == 0) {
            bench_link_command(node->link,
                               1 + (EMB_MIN(node->count - i, KEYS_PER_COMMAND) << writes));
            bench_link_text(node->link, writes ? "MSET" : "MGET");
        }
        memcpy(key + 3, &batch.ids[node->positions[i]], sizeof(int64_t));
        bench_link_word(node->link, key, sizeof key);
        if (writes)
            bench_link_word(node->link, batch.rows + node->positions[i] * self->job->row_bytes,
                            self->job->row_bytes);
    }
    bench_link_send(node->link);
}

typedef struct places {
    char *rows;
    size_t row_bytes;
    const uint32_t *next;
} places;

static void take_row(void *context, emb_bytes value)
{
    places *to = context;
    bench_copy_value(value, to->rows + *to->next++ * to->row_bytes, to->row_bytes, false);
}

static size_t run(void *context, bench_command command, bench_batch batch)
{
    sharded *self = context;
    if (command != BENCH_GET && command != BENCH_PEEK && command != BENCH_MSET)
        bench_unsupported();
    for (uint32_t i = 0; i < batch.count; i++) {
        struct node *node = &self->nodes[(uint64_t)batch.ids[i] % self->node_count];
        node->positions[node->count++] = i;
    }
    for (size_t i = 0; i < self->node_count; i++)
        send_commands(self, i, batch, command == BENCH_MSET);
    for (struct node *node = self->nodes; node < self->nodes + self->node_count; node++) {
        places to = {batch.rows, self->job->row_bytes, node->positions};
        bench_link_exchange(node->link, take_row, &to);
        node->count = 0;
    }
    return batch.count;
}

const bench_store bench_sharded = {
    .name = "sharded",
    .summary = "a Redis cluster, by MGET and MSET; the address lists its primaries, with commas",
    .open = open_sharded,
    .run = run,
};

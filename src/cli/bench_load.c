#include "cli/bench_load.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/terminal.h"
#include "tensor/random.h"

enum { BAG_IDS = 32 };

typedef struct race {
    const emb_load *load;
    const emb_load_command *command;
    pthread_rwlock_t gate; /* held for writing until every thread exists */
    int64_t start_ns;
    atomic_bool is_off;
} race;

struct emb_load_client {
    race *race;
    pthread_t thread;
    emb_client *client;
    emb_table_handle *table;
    size_t batch;
    emb_dtype dtype; /* on the wire */
    void *rows;      /* writes send these: some that the table held */
    int64_t *offsets;
    uint64_t seed;
    emb_status status;
    int64_t end_ns;
    emb_latencies latencies;
};

static size_t bag_count(size_t ids)
{
    return (ids + BAG_IDS - 1) / BAG_IDS;
}

static emb_status peek(const emb_load_client *self, const int64_t *ids)
{
    return emb_peek(self->table, ids, self->batch, self->rows, self->dtype, EMB_MISSING_ZEROS);
}

static emb_status pool(const emb_load_client *self, const int64_t *ids)
{
    emb_pooling bags = {
        .offsets = self->offsets, .bag_count = bag_count(self->batch), .peek = true};
    return emb_pool(self->table, ids, self->batch, &bags, self->rows, self->dtype);
}

static emb_status mset(const emb_load_client *self, const int64_t *ids)
{
    return emb_mset(self->table, ids, self->batch, self->rows, self->dtype);
}

/* A table of integers starts as zeros, so its sums never overflow. */
static emb_status merge(const emb_load_client *self, const int64_t *ids)
{
    return emb_merge(self->table, ids, self->batch, self->rows, self->dtype, 1);
}

static emb_status push(const emb_load_client *self, const int64_t *ids)
{
    return emb_push(self->table, ids, self->batch, self->rows, self->dtype, NULL, NULL);
}

static bool is_any(emb_dtype dtype)
{
    (void)dtype;
    return true;
}

static bool is_float(emb_dtype dtype)
{
    return emb_dtypes[dtype].is_float;
}

static bool adds_up(emb_dtype dtype)
{
    return dtype != EMB_BOOL && dtype != EMB_Q8;
}

static bool trains(emb_dtype dtype)
{
    return is_float(dtype) && adds_up(dtype);
}

const emb_load_command emb_load_commands[EMB_LOAD_COMMAND_COUNT] = {
    {"peek", false, is_any, peek},   {"pool", false, is_float, pool}, {"mset", true, is_any, mset},
    {"merge", true, adds_up, merge}, {"push", true, trains, push},
};

double emb_load_bytes(const emb_load *load, size_t dim, emb_dtype dtype)
{
    return (double)load->clients * (double)load->batch *
           (double)emb_row_bytes(emb_dtypes[dtype].wire, dim);
}

static const int64_t *next_ids(const emb_load_client *self)
{
    const emb_load *load = self->race->load;
    uint64_t bits = emb_random_at(self->seed, self->latencies.count);
    return load->ids + bits % (load->id_count - load->batch + 1);
}

static emb_status check(const emb_load_client *self, emb_status status, emb_error *error)
{
    return status == EMB_OK ? EMB_OK : emb_fail(error, status, "%s", emb_message(self->client));
}

static emb_status open_client(emb_load_client *self, race *shared, emb_error *error)
{
    const emb_load *load = shared->load;
    self->race = shared;
    self->batch = load->batch;
    self->seed = (uint64_t)emb_clock_ns();
    EMB_TRY(check(self, emb_connect(load->url, &load->options, &self->client), error));
    EMB_TRY(check(self, emb_open(self->client, load->table, &self->table), error));
    self->dtype = emb_dtypes[emb_table_dtype(self->table)].wire;
    self->rows = calloc(self->batch, emb_row_bytes(self->dtype, emb_table_dim(self->table)));
    self->offsets = calloc(bag_count(self->batch), sizeof *self->offsets);
    if (!self->rows || !self->offsets)
        return emb_fail(error, EMB_OOM, "no memory for a client's batch");
    for (size_t bag = 0; bag < bag_count(self->batch); bag++)
        self->offsets[bag] = (int64_t)(bag * BAG_IDS);
    return check(self, peek(self, next_ids(self)), error);
}

static void *send_requests(void *context)
{
    emb_load_client *self = context;
    race *shared = self->race;
    pthread_rwlock_rdlock(&shared->gate);
    pthread_rwlock_unlock(&shared->gate);
    int64_t stop_ns = shared->start_ns + (int64_t)(shared->load->seconds * 1e9);
    self->end_ns = emb_clock_ns();
    do {
        int64_t before_ns = self->end_ns;
        self->status = shared->command->call(self, next_ids(self));
        self->end_ns = emb_clock_ns();
        emb_latencies_add(&self->latencies, self->end_ns - before_ns);
        if (self->status != EMB_OK)
            shared->is_off = true;
    } while (self->end_ns < stop_ns && !shared->is_off && !emb_terminal_is_interrupted());
    return NULL;
}

static emb_status run_threads(race *shared, emb_load_client *clients, emb_error *error)
{
    size_t started = 0;
    int failure = 0;
    pthread_rwlock_wrlock(&shared->gate);
    for (; started < shared->load->clients && !failure; started += !failure)
        failure = pthread_create(&clients[started].thread, NULL, send_requests, &clients[started]);
    shared->is_off = failure != 0;
    shared->start_ns = emb_clock_ns();
    pthread_rwlock_unlock(&shared->gate);
    for (size_t i = 0; i < started; i++)
        pthread_join(clients[i].thread, NULL);
    if ((errno = failure))
        return emb_fail(error, EMB_ERR, "cannot start a client's thread: %m");
    return emb_terminal_is_interrupted() ? emb_fail(error, EMB_ERR, "interrupted") : EMB_OK;
}

static emb_status measure(race *shared, emb_load_client *clients, emb_load_result *result,
                          emb_error *error)
{
    emb_load_client *end = clients + shared->load->clients;
    for (emb_load_client *each = clients; each < end; each++)
        EMB_TRY(open_client(each, shared, error));
    EMB_TRY(run_threads(shared, clients, error));
    *result = (emb_load_result){0};
    for (const emb_load_client *each = clients; each < end; each++) {
        EMB_TRY(check(each, each->status, error));
        emb_latencies_merge(&result->latencies, &each->latencies);
        result->seconds = EMB_MAX(result->seconds, (double)(each->end_ns - shared->start_ns) / 1e9);
    }
    return EMB_OK;
}

emb_status emb_load_run(const emb_load *load, const emb_load_command *command,
                        emb_load_result *result, emb_error *error)
{
    race shared = {.load = load, .command = command, .gate = PTHREAD_RWLOCK_INITIALIZER};
    emb_load_client *clients = calloc(load->clients, sizeof *clients);
    if (!clients)
        return emb_fail(error, EMB_OOM, "no memory for %zu clients", load->clients);
    emb_status status = measure(&shared, clients, result, error);
    for (size_t i = 0; i < load->clients; i++) {
        emb_close(clients[i].client);
        free(clients[i].rows);
        free(clients[i].offsets);
    }
    free(clients);
    return status;
}

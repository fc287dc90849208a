#include "keyspace.h"

#define HASH "rows"

enum {
    /* Several commands let the client parse one reply while the server makes the next. */
    KEYS_PER_COMMAND = 128,
    /* So that neither side's buffers outgrow the cache. */
    PIPELINE_BYTES = 2 << 20,
    /* Up to here, fetching values is quicker than a command for each key. */
    CHEAP_VALUE_BYTES = 256
};

typedef struct reading {
    const bench_keyspace *self;
    bench_batch batch;
    size_t values, result;
    uint32_t *missing;
    char *cursor;
} reading;

bench_keyspace bench_keyspace_open(const bench_job *job, bool is_hash, bool is_text,
                                   size_t value_bytes)
{
    bench_link *link = bench_link_open(job->address);
    bench_link_command(link, 2);
    bench_link_text(link, "SELECT");
    bench_link_number(link, is_text ? BENCH_ADAM + 1 : job->optimizer);
    bench_link_exchange(link, NULL, NULL);
    /* A pipeline stands for separate requests, which cannot share a command. */
    size_t keys = job->pipeline > 1 ? EMB_MIN(job->batch, KEYS_PER_COMMAND) : KEYS_PER_COMMAND;
    return (bench_keyspace){link, is_hash, is_text, value_bytes, keys, "0"};
}

static void put_command(const bench_keyspace *self, const char *name, bench_batch keys, bool writes)
{
    bench_link_command(self->link, 1 + self->is_hash + (keys.count << writes));
    bench_link_text(self->link, name);
    if (self->is_hash)
        bench_link_text(self->link, HASH);
    for (size_t i = 0; i < keys.count; i++) {
        if (self->is_text)
            bench_link_number(self->link, keys.ids[i]);
        else
            bench_link_word(self->link, &keys.ids[i], sizeof(int64_t));
        if (writes)
            bench_link_row(self->link, keys.rows + i * self->value_bytes, self->value_bytes,
                           self->is_text);
    }
}

/* With no sink, the commands carry the values. */
static size_t exchange(reading *state, const char *name, size_t keys_per_command, bench_sink *sink)
{
    const bench_keyspace *self = state->self;
    bench_batch batch = state->batch;
    size_t pending_bytes = 0;
    for (size_t first = 0; first < batch.count; first += keys_per_command) {
        size_t count = EMB_MIN(keys_per_command, batch.count - first);
        char *values = sink ? NULL : batch.rows + first * self->value_bytes;
        put_command(self, name, (bench_batch){batch.ids + first, values, count}, !sink);
        pending_bytes += count * (self->value_bytes + 32);
        if (pending_bytes >= PIPELINE_BYTES || first + count == batch.count) {
            bench_link_exchange(self->link, sink, state);
            pending_bytes = 0;
        }
    }
    return state->result;
}

static void take_value(void *context, emb_bytes value)
{
    reading *state = context;
    size_t position = state->values++, size_bytes = state->self->value_bytes;
    if (value.data)
        bench_copy_value(value, state->batch.rows + position * size_bytes, size_bytes,
                         state->self->is_text);
    else
        state->missing[state->result++] = (uint32_t)position;
}

static void take_count(void *context, emb_bytes value)
{
    reading *state = context;
    state->result += value.data ? 1 : value.size;
}

static size_t get(reading *state, bench_sink *sink)
{
    const bench_keyspace *self = state->self;
    bool is_single = state->batch.count == 1 || self->keys_per_command == 1;
    const char *name =
        is_single ? (self->is_hash ? "HGET" : "GET") : (self->is_hash ? "HMGET" : "MGET");
    return exchange(state, name, self->keys_per_command, sink);
}

size_t bench_keyspace_get(const bench_keyspace *self, bench_batch batch, uint32_t *missing)
{
    return get(&(reading){self, batch, .missing = missing}, take_value);
}

void bench_keyspace_set(const bench_keyspace *self, bench_batch batch)
{
    exchange(&(reading){.self = self, .batch = batch}, self->is_hash ? "HSET" : "MSET",
             self->keys_per_command, NULL);
}

/* EXISTS with several keys would give only their count. */
size_t bench_keyspace_exists(const bench_keyspace *self, bench_batch batch)
{
    reading state = {.self = self, .batch = batch};
    if (self->value_bytes <= CHEAP_VALUE_BYTES && batch.count > 1 && self->keys_per_command > 1)
        return get(&state, take_count);
    return exchange(&state, self->is_hash ? "HEXISTS" : "EXISTS", 1, take_count);
}

size_t bench_keyspace_delete(const bench_keyspace *self, bench_batch batch)
{
    return exchange(&(reading){.self = self, .batch = batch}, self->is_hash ? "HDEL" : "DEL",
                    self->keys_per_command, take_count);
}

/* The cursor, then fields and values in turn. COUNT is only a hint, and any surplus is dropped. */
static void take_page(void *context, emb_bytes value)
{
    reading *state = context;
    const bench_keyspace *self = state->self;
    size_t number = state->values++;
    int64_t *id = state->batch.ids + state->result;
    if (number == 0)
        bench_copy_value(value, state->cursor, sizeof self->cursor, true);
    else if (state->result == state->batch.count)
        return;
    else if (number % 2 == 0)
        bench_copy_value(value, state->batch.rows + state->result++ * self->value_bytes,
                         self->value_bytes, self->is_text);
    else if (self->is_text)
        *id = bench_value_number(value);
    else
        bench_copy_value(value, (char *)id, sizeof *id, false);
}

size_t bench_keyspace_scan(bench_keyspace *self, bench_batch page)
{
    if (!self->is_hash)
        bench_unsupported();
    reading state = {self, page, .cursor = self->cursor};
    bench_link_command(self->link, 5);
    bench_link_text(self->link, "HSCAN");
    bench_link_text(self->link, HASH);
    bench_link_text(self->link, self->cursor);
    bench_link_text(self->link, "COUNT");
    bench_link_number(self->link, (int64_t)page.count);
    bench_link_exchange(self->link, take_page, &state);
    return state.result;
}

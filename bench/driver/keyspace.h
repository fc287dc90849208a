/* Values by id in Redis or Valkey: a string each, or the fields of one hash. A key is the id's 8
 * bytes, or its digits if the values are text. Each call is one pipeline of commands, or for a very
 * large batch a few. */
#ifndef BENCH_KEYSPACE_H
#define BENCH_KEYSPACE_H

#include "link.h"

typedef struct bench_keyspace {
    bench_link *link;
    bool is_hash;
    bool is_text;
    size_t value_bytes; /* what each of a batch's rows takes */
    size_t keys_per_command;
    char cursor[32];
} bench_keyspace;

/* Each optimizer's rows, and rows as text, have a database of their own. */
bench_keyspace bench_keyspace_open(const bench_job *job, bool is_hash, bool is_text,
                                   size_t value_bytes);

/* Stores the positions of the ids that have no value in `missing`, and says how many. */
size_t bench_keyspace_get(const bench_keyspace *self, bench_batch batch, uint32_t *missing);
void bench_keyspace_set(const bench_keyspace *self, bench_batch batch);

/* These say how many of the ids have, or had, a value. */
size_t bench_keyspace_exists(const bench_keyspace *self, bench_batch batch);
size_t bench_keyspace_delete(const bench_keyspace *self, bench_batch batch);

/* Writes the next ids and values, and says how many. Only a hash gives both in one round trip. */
size_t bench_keyspace_scan(bench_keyspace *self, bench_batch page);

#endif

/* A hiredis connection used as cheaply as hiredis allows, for embstore and its peers alike:
 * requests are formatted in place, buffers are kept, and values get no reply objects. */
#ifndef BENCH_LINK_H
#define BENCH_LINK_H

#include "store.h"

typedef struct bench_link bench_link;

bench_link *bench_link_open(const char *address);

/* Adds a command of `words` words to the request. The words follow. */
void bench_link_command(bench_link *link, size_t words);
void bench_link_word(bench_link *link, const void *data, size_t size_bytes);
void bench_link_text(bench_link *link, const char *text);
void bench_link_number(bench_link *link, int64_t number);

/* A row in that format, as one word. */
void bench_link_row(bench_link *link, const char *row, size_t row_bytes, bool is_text);

/* Sends the request now, so that other links can be served before its replies are read. */
void bench_link_send(bench_link *link);

/* Takes each value of the replies in order: a string; or with no `data`, an integer as its `size`,
 * and nil as 0. A status such as OK is left out. */
typedef void bench_sink(void *context, emb_bytes value);

/* Sends the request and reads its replies, which must hold no error. `sink` may be NULL. */
void bench_link_exchange(bench_link *link, bench_sink *sink, void *context);

/* For sinks: copies a string that must be `size_bytes` long, or as text, fit there with a NUL. */
void bench_copy_value(emb_bytes value, char *out, size_t size_bytes, bool is_text);

/* For sinks: reads decimal digits. */
int64_t bench_value_number(emb_bytes value);

#endif

/* A hiredis connection used as cheaply as hiredis allows, for embstore and its peers alike:
 * requests are formatted in place, buffers are kept, and bulk replies get no reply objects. */
#ifndef BENCH_LINK_H
#define BENCH_LINK_H

#include "store.h"

typedef struct bench_link bench_link;

/* A request may hold `capacity_bytes`; the caller works that out. */
bench_link *bench_link_open(const char *address, size_t capacity_bytes);

/* The most that framing adds to a word or a command. */
enum { BENCH_FRAME_BYTES = 32 };

/* Adds a command of `words` words to the request. The words follow. */
void bench_link_command(bench_link *link, size_t words);
void bench_link_word(bench_link *link, const void *data, size_t size_bytes);
void bench_link_text(bench_link *link, const char *text);

/* Sends the request now, so that other links can be served before its replies are read. */
void bench_link_send(bench_link *link);

/* Sends the request and reads its replies, which must hold no error and exactly `count` bulk
 * strings of `size_bytes`. The i-th is copied to the `slots[i]`-th place in `out`. */
void bench_link_exchange(bench_link *link, void *out, size_t size_bytes, const uint32_t *slots,
                         size_t count);

#endif

/* How long a benchmark's calls took, for `embstore bench` and for bench/driver. */
#ifndef EMB_CLI_BENCH_LATENCY_H
#define EMB_CLI_BENCH_LATENCY_H

#include <stdint.h>

/* A lookup in shared memory takes less than emb_clock_us() can tell. */
int64_t emb_clock_ns(void);

/* Each doubling of the time is split into 2^this buckets, so that a percentile is within 1%. */
enum { EMB_LATENCY_BITS = 7 };

/* All zeros is empty. Its size does not grow with the number of calls. */
typedef struct emb_latencies {
    uint64_t count;
    int64_t longest_ns;
    uint64_t buckets[(64 - EMB_LATENCY_BITS) << EMB_LATENCY_BITS];
} emb_latencies;

void emb_latencies_add(emb_latencies *self, int64_t took_ns);
void emb_latencies_merge(emb_latencies *self, const emb_latencies *other);

/* The time that `percent` of the calls stayed within; 0 if there were none. */
int64_t emb_latencies_percentile_ns(const emb_latencies *self, double percent);

#endif

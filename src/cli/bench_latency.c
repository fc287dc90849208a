#include "cli/bench_latency.h"

#include <math.h>
#include <time.h>

#include "base/bytes.h"

enum { PER_DOUBLING = 1 << EMB_LATENCY_BITS };

int64_t emb_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void emb_latencies_add(emb_latencies *self, int64_t took_ns)
{
    int dropped_bits = 63 - __builtin_clzll((uint64_t)took_ns | PER_DOUBLING) - EMB_LATENCY_BITS;
    self->buckets[(int64_t)dropped_bits * PER_DOUBLING + (took_ns >> dropped_bits)]++;
    self->count++;
    self->longest_ns = EMB_MAX(self->longest_ns, took_ns);
}

void emb_latencies_merge(emb_latencies *self, const emb_latencies *other)
{
    for (size_t i = 0; i < EMB_COUNT_OF(self->buckets); i++)
        self->buckets[i] += other->buckets[i];
    self->count += other->count;
    self->longest_ns = EMB_MAX(self->longest_ns, other->longest_ns);
}

static int64_t longest_in_bucket_ns(size_t bucket)
{
    size_t dropped_bits = EMB_MAX(bucket / PER_DOUBLING, 1) - 1;
    return (int64_t)(((bucket - dropped_bits * PER_DOUBLING + 1) << dropped_bits) - 1);
}

int64_t emb_latencies_percentile_ns(const emb_latencies *self, double percent)
{
    uint64_t wanted = (uint64_t)ceil((double)self->count * percent / 100);
    size_t bucket = 0;
    for (uint64_t seen = self->buckets[0]; seen < EMB_MIN(wanted, self->count);)
        seen += self->buckets[++bucket];
    return EMB_MIN(longest_in_bucket_ns(bucket), self->longest_ns);
}

/* The keys of counter-based random numbers. Frozen: see docs/formats.md. */
#ifndef EMB_TENSOR_RANDOM_H
#define EMB_TENSOR_RANDOM_H

#include <stdint.h>

/* Output number `index`, from 0, of SplitMix64 started at `state`. */
static inline uint64_t emb_random_at(uint64_t state, uint64_t index)
{
    uint64_t x = state + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* The two unrelated streams of a table's seed. emb_random_at(stream, id) is a row's key. */

static inline uint64_t emb_init_stream(uint64_t seed)
{
    return emb_random_at(seed, 0);
}

static inline uint64_t emb_rounding_stream(uint64_t seed, uint64_t writes)
{
    return emb_random_at(emb_random_at(seed, 1), writes);
}

#endif

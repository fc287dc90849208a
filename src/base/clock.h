/* The two clocks. Whatever gets stored takes its time from a record, never from here. */
#ifndef EMB_BASE_CLOCK_H
#define EMB_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t emb_clock_read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

/* Never goes back; for durations and deadlines. */
static inline int64_t emb_clock_us(void)
{
    return emb_clock_read_us(CLOCK_MONOTONIC);
}

static inline int64_t emb_clock_unix_us(void)
{
    return emb_clock_read_us(CLOCK_REALTIME);
}

static inline struct timespec emb_timespec_of_us(int64_t time_us)
{
    return (struct timespec){time_us / 1000000, time_us % 1000000 * 1000};
}

#endif

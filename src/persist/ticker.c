#include "persist/ticker.h"

#include <errno.h>

#include "base/clock.h"

enum { PERIOD_US = 500 * 1000 };

static bool wait_for_turn(emb_ticker *ticker, int64_t due_us)
{
    struct timespec due = emb_timespec_of_us(due_us);
    pthread_mutex_lock(&ticker->lock);
    while (!ticker->woken && !ticker->stopping &&
           pthread_cond_timedwait(&ticker->changed, &ticker->lock, &due) != ETIMEDOUT)
        continue;
    ticker->woken = false;
    bool go_on = !ticker->stopping;
    pthread_mutex_unlock(&ticker->lock);
    return go_on;
}

static void *run(void *context)
{
    emb_ticker *ticker = context;
    for (int64_t last_us = emb_clock_us(); wait_for_turn(ticker, last_us + PERIOD_US);) {
        last_us = emb_clock_us();
        ticker->tick(ticker->context);
    }
    return NULL;
}

emb_status emb_ticker_start(emb_ticker *ticker, const char *name, void (*tick)(void *context),
                            void *context, emb_error *error)
{
    *ticker = (emb_ticker){.tick = tick, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&ticker->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    errno = pthread_create(&ticker->thread, NULL, run, ticker);
    if (errno != 0) {
        ticker->tick = NULL;
        return emb_fail(error, EMB_ERR, "cannot start the thread %s: %m", name);
    }
    pthread_setname_np(ticker->thread, name);
    return EMB_OK;
}

static void raise_flag(emb_ticker *ticker, bool *flag)
{
    pthread_mutex_lock(&ticker->lock);
    *flag = true;
    pthread_cond_signal(&ticker->changed);
    pthread_mutex_unlock(&ticker->lock);
}

void emb_ticker_wake(emb_ticker *ticker)
{
    if (ticker->tick)
        raise_flag(ticker, &ticker->woken);
}

void emb_ticker_stop(emb_ticker *ticker)
{
    if (!ticker->tick)
        return;
    raise_flag(ticker, &ticker->stopping);
    pthread_join(ticker->thread, NULL);
    ticker->tick = NULL;
}

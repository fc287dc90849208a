/* A thread that calls a function twice a second, and whenever it is woken. */
#ifndef EMB_PERSIST_TICKER_H
#define EMB_PERSIST_TICKER_H

#include <pthread.h>

#include "base/error.h"

/* All zeros is a ticker that has not started, and ignores being woken or stopped. */
typedef struct emb_ticker {
    void (*tick)(void *context);
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool woken;
    bool stopping;
} emb_ticker;

emb_status emb_ticker_start(emb_ticker *ticker, const char *name, void (*tick)(void *context),
                            void *context, emb_error *error);
void emb_ticker_wake(emb_ticker *ticker);

/* Waits for a call that is under way. */
void emb_ticker_stop(emb_ticker *ticker);

#endif

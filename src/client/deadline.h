/* When a call must stop waiting: at its timeout, or once the caller's callback says so. */
#ifndef EMB_CLIENT_DEADLINE_H
#define EMB_CLIENT_DEADLINE_H

#include "base/error.h"
#include "embstore/embstore.h"

/* No system call blocks for longer, so that the deadline is looked at this often. */
enum { EMB_TICK_MS = 100 };

typedef struct emb_deadline {
    const emb_options *options;
    int timeout_ms; /* negative for none */
    int64_t start_us;
    int64_t asked_us; /* when the callback last ran */
    bool interrupted;
} emb_deadline;

emb_deadline emb_deadline_start(const emb_options *options, int timeout_ms);

/* One that starts now, and ends after `most_ms` (negative for never) or with `outer`. */
emb_deadline emb_deadline_within(const emb_deadline *outer, int most_ms);

/* Gives EMB_TIMEOUT once the wait is over. `signalled` says that a system call gave EINTR. */
emb_status emb_deadline_check(emb_deadline *deadline, bool signalled, emb_error *error);

/* Waits until `descriptor` has one of poll's `events`, and says which it has. */
emb_status emb_deadline_poll(emb_deadline *deadline, int descriptor, short events, short *ready,
                             emb_error *error);

/* Sleeps for `pause_ms` at most, then checks. */
emb_status emb_deadline_pause(emb_deadline *deadline, int pause_ms, emb_error *error);

#endif

/* Polls for a while before sleeping, since waking a core costs more than a small command does.
 *
 * That is in vain when the other side is far, idle, or needs this very CPU. Each such spin doubles
 * the number of waits that go without one. */
#ifndef EMB_BASE_SPIN_H
#define EMB_BASE_SPIN_H

#include "base/bytes.h"
#include "base/clock.h"

/* Start it as zeros. */
typedef struct emb_spin {
    unsigned penalty;
    unsigned waits_to_skip;
} emb_spin;

/* Returns whether `poll` gave true; if not, the caller sleeps. */
static inline bool emb_spin_until(emb_spin *spin, int64_t budget_us, bool (*poll)(void *context),
                                  void *context)
{
    enum { MOST_PENALTY = 1023 };
    if (spin->waits_to_skip > 0 || budget_us <= 0) {
        spin->waits_to_skip -= spin->waits_to_skip > 0;
        return false;
    }
    /* This says nothing for spinning: on a shared CPU, the other side often runs before we look. */
    if (poll(context))
        return true;
    for (int64_t end_us = emb_clock_us() + budget_us; emb_clock_us() < end_us;)
        if (poll(context)) {
            spin->penalty /= 2;
            return true;
        }
    spin->waits_to_skip = spin->penalty;
    spin->penalty = EMB_MIN(2 * spin->penalty + 1, (unsigned)MOST_PENALTY);
    return false;
}

#endif

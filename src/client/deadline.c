#include "client/deadline.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"

emb_deadline emb_deadline_start(const emb_options *options, int timeout_ms)
{
    int64_t now_us = emb_clock_us();
    return (emb_deadline){options, timeout_ms, now_us, now_us, false};
}

static int64_t left_ms(const emb_deadline *deadline, int64_t now_us)
{
    if (deadline->timeout_ms < 0)
        return INT64_MAX;
    return EMB_MAX(0, deadline->timeout_ms - (now_us - deadline->start_us) / 1000);
}

emb_deadline emb_deadline_within(const emb_deadline *outer, int most_ms)
{
    emb_deadline inner = emb_deadline_start(outer->options, most_ms);
    bool ends_first = most_ms >= 0 && most_ms < left_ms(outer, inner.start_us);
    return ends_first && !outer->interrupted ? inner : *outer;
}

emb_status emb_deadline_check(emb_deadline *deadline, bool signalled, emb_error *error)
{
    const emb_options *options = deadline->options;
    int64_t now_us = emb_clock_us();
    /* Half a tick, since the kernel's timers may end a tick early. */
    bool due = signalled || now_us - deadline->asked_us >= EMB_TICK_MS * 1000 / 2;
    if (options->interrupted && due) {
        deadline->asked_us = now_us;
        deadline->interrupted |= options->interrupted(options->interrupt_context);
    }
    if (deadline->interrupted)
        return emb_fail(error, EMB_TIMEOUT, "interrupted");
    if (left_ms(deadline, now_us) == 0)
        return emb_fail(error, EMB_TIMEOUT, "no answer within %d ms", deadline->timeout_ms);
    return EMB_OK;
}

static int poll_once(const emb_deadline *deadline, struct pollfd *watch, int most_ms)
{
    int64_t wait_ms = left_ms(deadline, emb_clock_us());
    return poll(watch, watch ? 1 : 0, (int)EMB_MIN(wait_ms, most_ms));
}

emb_status emb_deadline_poll(emb_deadline *deadline, int descriptor, short events, short *ready,
                             emb_error *error)
{
    struct pollfd watch = {.fd = descriptor, .events = events};
    for (int count; (count = poll_once(deadline, &watch, EMB_TICK_MS)) <= 0;)
        EMB_TRY(emb_deadline_check(deadline, count < 0 && errno == EINTR, error));
    *ready = watch.revents;
    return EMB_OK;
}

emb_status emb_deadline_pause(emb_deadline *deadline, int pause_ms, emb_error *error)
{
    return emb_deadline_check(deadline, poll_once(deadline, NULL, pause_ms) < 0, error);
}

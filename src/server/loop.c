#include "server/loop.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/spin.h"

/* libevent's callbacks only queue connections. They are served outside it, which is what lets
 * another thread take the loop over in the middle of a command. */
struct emb_loop {
    struct event_base *base;
    emb_connection *first_ready, *last_ready;
    bool woken;

    int64_t busy_poll_us;
    emb_spin spin;

    int wake_fd;
    struct event *wake;
    emb_connection *_Atomic posted;
    _Atomic size_t connection_count;
};

bool emb_loop_has_queue(const emb_loop *loop)
{
    return loop->first_ready != NULL;
}

void emb_loop_enqueue(emb_connection *connection)
{
    emb_loop *loop = connection->loop;
    if (connection->is_queued)
        return;
    connection->is_queued = true;
    connection->next_queued = NULL;
    *(loop->first_ready ? &loop->last_ready->next_queued : &loop->first_ready) = connection;
    loop->last_ready = connection;
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    emb_connection *connection = context;
    /* If it still needs a tick, it asks again. */
    if (what & EV_TIMEOUT)
        event_remove_timer(event_base_get_running_event(connection->loop->base));
    emb_loop_enqueue(connection);
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    emb_loop *loop = context;
    eventfd_t count;
    (void)eventfd_read(fd, &count);
    loop->woken = true;
    for (emb_connection *next, *posted = atomic_exchange(&loop->posted, NULL); posted;
         posted = next) {
        next = posted->next_queued;
        emb_loop_settle(posted);
    }
}

emb_loop *emb_loop_new(int64_t busy_poll_us)
{
    emb_loop *loop = calloc(1, sizeof *loop);
    if (!loop)
        return NULL;
    loop->busy_poll_us = busy_poll_us;
    if ((loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0 &&
        (loop->base = event_base_new()) &&
        (loop->wake = event_new(loop->base, loop->wake_fd, EV_READ | EV_PERSIST, on_wake, loop)) &&
        event_add(loop->wake, NULL) == 0)
        return loop;
    emb_loop_free(loop);
    return NULL;
}

void emb_loop_free(emb_loop *loop)
{
    if (!loop)
        return;
    if (loop->wake)
        event_free(loop->wake);
    if (loop->base)
        event_base_free(loop->base);
    close(loop->wake_fd);
    free(loop);
}

size_t emb_loop_connection_count(const emb_loop *loop)
{
    return loop->connection_count;
}

void emb_loop_wake(emb_loop *loop)
{
    (void)eventfd_write(loop->wake_fd, 1);
}

void emb_loop_post(emb_loop *loop, emb_connection *connection)
{
    loop->connection_count += !connection->loop;
    connection->loop = loop;
    connection->next_queued = loop->posted;
    while (!atomic_compare_exchange_weak(&loop->posted, &connection->next_queued, connection))
        continue;
    emb_loop_wake(loop);
}

static bool poll_once(void *context)
{
    emb_loop *loop = context;
    event_base_loop(loop->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    return loop->first_ready || loop->woken;
}

emb_connection *emb_loop_next(emb_loop *loop)
{
    loop->woken = false;
    if (!loop->first_ready && !emb_spin_until(&loop->spin, loop->busy_poll_us, poll_once, loop))
        event_base_loop(loop->base, EVLOOP_ONCE);
    emb_connection *connection = loop->first_ready;
    if (connection) {
        loop->first_ready = connection->next_queued;
        connection->is_queued = false;
    }
    return connection;
}

static bool watch(emb_connection *connection, struct event **event, short what, bool wanted)
{
    static const struct timeval tick = {.tv_sec = 1};
    bool ticks = wanted && (connection->stage == EMB_STAGE_LINGERING || connection->holdings.dump);
    if (wanted == ((connection->watched & what) != 0) && !ticks)
        return true;
    connection->watched =
        (short)(wanted ? connection->watched | what : connection->watched & ~what);
    if (!*event)
        *event = event_new(connection->loop->base, connection->output.fd,
                           (short)(what | EV_PERSIST), on_ready, connection);
    return *event && (wanted ? event_add(*event, ticks ? &tick : NULL) : event_del(*event)) == 0;
}

void emb_loop_let_go(emb_connection *connection)
{
    watch(connection, &connection->readable, EV_READ, false);
    watch(connection, &connection->writable, EV_WRITE, false);
}

void emb_loop_settle(emb_connection *connection)
{
    if (connection->stage != EMB_STAGE_DEAD &&
        watch(connection, &connection->readable, EV_READ, emb_connection_wants_input(connection)) &&
        watch(connection, &connection->writable, EV_WRITE, emb_connection_wants_output(connection)))
        return;
    if (connection->readable)
        event_free(connection->readable);
    if (connection->writable)
        event_free(connection->writable);
    connection->loop->connection_count--;
    emb_connection_free(connection);
}

/* The limit of any server: an exchange of a batch's bytes with a thread that does nothing else,
 * over loopback TCP, or a Unix socket if the address begins with "unix:". */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "store.h"

/* A busy end sleeps after this long, so that it takes no CPU from the next contender. */
enum { SPIN_US = 2000 };

typedef struct header {
    size_t request_bytes; /* with the header */
    size_t reply_bytes;
} header;

typedef struct exchange {
    const bench_job *job;
    bool busy;
    int client, server;
    void *server_buffer;
    size_t capacity_bytes;
} exchange;

static size_t receive_some(const exchange *self, int socket, void *buffer, size_t size_bytes)
{
    int64_t sleep_at_us = self->busy ? emb_clock_us() + SPIN_US : 0;
    for (;;) {
        int flags = self->busy && emb_clock_us() < sleep_at_us ? MSG_DONTWAIT : 0;
        ssize_t got = recv(socket, buffer, size_bytes, flags);
        if (got > 0)
            return (size_t)got;
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            err(1, "recv");
        sched_yield(); /* the other end may be waiting for this very core */
    }
}

static void send_all(int socket, struct iovec *parts, int count)
{
    size_t size_bytes = 0;
    for (int i = 0; i < count; i++)
        size_bytes += parts[i].iov_len;
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = (size_t)count};
    if (sendmsg(socket, &message, 0) != (ssize_t)size_bytes)
        err(1, "sendmsg");
}

static void *serve(void *context)
{
    const exchange *self = context;
    char *buffer = self->server_buffer;
    const header *request = self->server_buffer;
    for (;;) {
        for (size_t got = 0; got < sizeof *request || got < request->request_bytes;)
            got += receive_some(self, self->server, buffer + got, self->capacity_bytes - got);
        send_all(self->server, &(struct iovec){buffer, request->reply_bytes}, 1);
    }
    return NULL;
}

/* Where BBR is the default, its pacing halves the rate of large sends. Reno is always allowed. */
static bool tune(int socket)
{
    return setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
           setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno") == 0;
}

static void pair_ends(exchange *self)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        err(1, "socketpair");
    self->client = ends[0];
    self->server = ends[1];
}

static void connect_ends(exchange *self)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    self->client = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || self->client < 0 || bind(listener, generic, size) || listen(listener, 1) ||
        getsockname(listener, generic, &size) || connect(self->client, generic, size) ||
        (self->server = accept(listener, NULL, NULL)) < 0 || !tune(self->client) ||
        !tune(self->server))
        err(1, "cannot connect over loopback");
}

static exchange *open_exchange(const bench_job *job, bool busy)
{
    exchange *self = bench_allocate(sizeof *self);
    self->job = job;
    self->busy = busy;
    self->capacity_bytes = sizeof(header) + job->batch * (sizeof(int64_t) + job->row_bytes);
    self->server_buffer = bench_allocate(self->capacity_bytes);
    (strncmp(job->address, "unix:", strlen("unix:")) == 0 ? pair_ends : connect_ends)(self);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, serve, self)) || (errno = pthread_detach(thread)))
        err(1, "cannot start a thread");
    return self;
}

static void *open_blocking(const bench_job *job)
{
    return open_exchange(job, false);
}

static void *open_busy(const bench_job *job)
{
    return open_exchange(job, true);
}

static void round_trip(const exchange *self, bench_batch batch, size_t sent_rows_bytes, char *reply,
                       size_t reply_bytes)
{
    size_t ids_bytes = batch.count * sizeof *batch.ids;
    header request = {sizeof request + ids_bytes + sent_rows_bytes, reply_bytes};
    struct iovec parts[] = {
        {&request, sizeof request}, {batch.ids, ids_bytes}, {batch.rows, sent_rows_bytes}};
    send_all(self->client, parts, EMB_COUNT_OF(parts));
    for (size_t got = 0; got < reply_bytes;)
        got += receive_some(self, self->client, reply + got, reply_bytes - got);
}

static size_t run(void *context, bench_command command, bench_batch batch)
{
    const exchange *self = context;
    size_t rows_bytes = batch.count * self->job->row_bytes;
    char reply;
    if (command == BENCH_GET)
        round_trip(self, batch, 0, batch.rows, rows_bytes);
    else if (command == BENCH_MSET || command == BENCH_MERGE)
        round_trip(self, batch, rows_bytes, &reply, 1);
    else
        bench_unsupported();
    return batch.count;
}

const bench_store bench_socket = {
    .name = "socket",
    .summary = "limit: the same bytes over a bare socket",
    .hollow = true,
    .open = open_blocking,
    .run = run,
};

const bench_store bench_busy_socket = {
    .name = "busy-socket",
    .summary = "limit: the same, with both ends spinning",
    .hollow = true,
    .open = open_busy,
    .run = run,
};

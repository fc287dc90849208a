#include "client/channel.h"

#include <errno.h>
#include <poll.h>
#include <utlist.h>

bool emb_channel_has_little_unsent(const emb_channel *channel)
{
    /* From here on, the server's getting to work is worth more than a system call saved. */
    enum { MOST_BYTES = 32 << 10, MOST_PIECES = 64 };
    size_t bytes = 0, pieces = 0;
    for (const emb_request *request = channel->unsent; request; request = request->next) {
        pieces += request->piece_count;
        for (size_t i = 0; i < request->piece_count; i++)
            bytes += request->pieces[i].iov_len;
    }
    return bytes < MOST_BYTES && pieces < MOST_PIECES;
}

void emb_channel_add(emb_channel *channel, emb_request *request)
{
    DL_APPEND(channel->queue, request);
    if (!channel->unsent)
        channel->unsent = request;
}

static emb_status lost(emb_error *error, int cause)
{
    return emb_fail(error, EMB_IO, "lost the connection: %s",
                    cause ? strerror(cause) : "the server closed it");
}

/* Ends each request whose reply is here. */
static emb_status hand_out_replies(emb_channel *channel, emb_error *error)
{
    for (emb_request *oldest; (oldest = channel->queue);) {
        EMB_TRY(emb_receiver_consume(&channel->receiver, oldest, error));
        if (!oldest->ended)
            break;
        DL_DELETE(channel->queue, oldest);
        if (oldest == channel->unsent) {
            /* Refused before it was all sent, which leaves the stream in mid-request. */
            channel->unsent = channel->queue;
            return lost(error, 0);
        }
    }
    return EMB_OK;
}

static ssize_t fill(emb_channel *channel, bool blocking)
{
    return emb_receiver_fill(&channel->receiver, channel->queue, channel->socket.descriptor,
                             blocking);
}

typedef struct attempt {
    emb_channel *channel;
    ssize_t got;
} attempt;

static bool try_to_fill(void *context)
{
    attempt *it = context;
    it->got = fill(it->channel, false);
    return it->got >= 0 || errno != EAGAIN;
}

static ssize_t spin_then_fill(emb_channel *channel, int spin_us)
{
    attempt it = {channel, 0};
    return emb_spin_until(&channel->spin, spin_us, try_to_fill, &it) ? it.got : fill(channel, true);
}

static emb_status receive(emb_channel *channel, bool blocking, emb_deadline *deadline,
                          emb_error *error)
{
    ssize_t got =
        blocking ? spin_then_fill(channel, deadline->options->spin_us) : fill(channel, false);
    if (got > 0)
        return hand_out_replies(channel, error);
    if (got == 0 || (errno != EAGAIN && errno != EINTR))
        return lost(error, got == 0 ? 0 : errno);
    return emb_deadline_check(deadline, errno == EINTR, error);
}

static emb_status send_some(emb_channel *channel, emb_deadline *deadline, emb_error *error)
{
    emb_request *request = channel->unsent;
    int cause = emb_request_send(request, channel->socket.descriptor) ? EAGAIN : errno;
    while (channel->unsent && emb_request_is_sent(channel->unsent))
        channel->unsent = channel->unsent->next;
    if (channel->unsent != request)
        return EMB_OK;
    /* After a failure too: the server may have said why it hung up. */
    short ready;
    EMB_TRY(
        emb_deadline_poll(deadline, channel->socket.descriptor, POLLIN | POLLOUT, &ready, error));
    if (ready & POLLIN)
        return receive(channel, false, deadline, error);
    return cause == EAGAIN ? EMB_OK : lost(error, cause);
}

static bool has_reached(const emb_request *request, emb_goal goal)
{
    return request->ended || (goal == EMB_UNTIL_SENT && emb_request_is_sent(request));
}

emb_status emb_channel_pump(emb_channel *channel, const emb_request *request, emb_goal goal,
                            emb_deadline *deadline, emb_error *error)
{
    for (unsigned step = 0; !has_reached(request, goal); step++) {
        /* A small request takes two steps, and needs no look at the clock. */
        if (step >= 2)
            EMB_TRY(emb_deadline_check(deadline, false, error));
        EMB_TRY(channel->unsent ? send_some(channel, deadline, error)
                                : receive(channel, true, deadline, error));
    }
    return EMB_OK;
}

bool emb_channel_is_stale(const emb_channel *channel)
{
    return poll(&(struct pollfd){.fd = channel->socket.descriptor, .events = POLLRDHUP}, 1, 0) > 0;
}

void emb_channel_close(emb_channel *channel)
{
    emb_socket_replace(&channel->socket, -1);
    emb_receiver_reset(&channel->receiver);
    for (emb_request *request = channel->queue; request; request = request->next)
        request->sent_pieces = request->sent_bytes = 0;
    channel->unsent = channel->queue;
}

void emb_channel_fail(emb_channel *channel, emb_request *request, const emb_error *cause)
{
    DL_DELETE(channel->queue, request);
    channel->unsent = channel->queue;
    request->ended = true;
    request->error = *cause;
    /* Any other code would promise that nothing changed. */
    if (request->delivered && cause->code != EMB_TIMEOUT)
        request->error.code = EMB_IO;
}

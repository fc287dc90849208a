#include "client/receiver.h"

#include <sys/socket.h>
#include <unistd.h>

#include "tensor/literal.h"

enum { LINE_END_BYTES = 2, LONGEST_HEADER_BYTES = 32 };

static emb_bytes unread(const emb_receiver *receiver)
{
    return (emb_bytes){receiver->buffer + receiver->start, receiver->end - receiver->start};
}

/* Every reply ends a line, so a parser that is fed by lines never takes part of the next one. */
static emb_status parse(emb_receiver *receiver, emb_request *request, emb_error *error)
{
    if (!receiver->parser && !(receiver->parser = redisReaderCreate()))
        return emb_fail(error, EMB_OOM, "no memory for a reply");
    void *reply = NULL;
    for (emb_bytes text; !reply && (text = unread(receiver)).size;) {
        const char *line_end = memchr(text.data, '\n', text.size);
        size_t size = line_end ? (size_t)(line_end + 1 - text.data) : text.size;
        receiver->start += size;
        if (redisReaderFeed(receiver->parser, text.data, size) != REDIS_OK ||
            redisReaderGetReply(receiver->parser, &reply) != REDIS_OK)
            return emb_fail(error, EMB_ERR, "cannot read the reply: %s", receiver->parser->errstr);
    }
    if (reply)
        emb_request_answer(request, reply);
    return EMB_OK;
}

/* Reads a line such as "$12". Leaves `*number` at -1 if it has not all come yet. */
static emb_status take_header(emb_receiver *receiver, char kind, int64_t *number, emb_error *error)
{
    emb_bytes line = unread(receiver);
    line.size = EMB_MIN(line.size, LONGEST_HEADER_BYTES);
    const char *line_end = memchr(line.data, '\n', line.size);
    *number = -1;
    if (!line_end && line.size < LONGEST_HEADER_BYTES)
        return EMB_OK;
    if (line_end && line.data[0] == kind && line_end[-1] == '\r') {
        emb_bytes digits = {line.data + 1, line_end - line.data - 2};
        receiver->start += line_end + 1 - line.data;
        if (emb_integer_parse(digits, 0, INT64_MAX, number, error) == EMB_OK)
            return EMB_OK;
    }
    return emb_fail(error, EMB_ERR, "cannot read the reply: expected '%c' and a length, got %s",
                    kind, EMB_QUOTE(line));
}

/* Whether the blob under way, if any, is now complete. */
static bool take_blob(emb_receiver *receiver)
{
    size_t copied = EMB_MIN(receiver->blob_bytes, unread(receiver).size);
    if (copied)
        receiver->blob = mempcpy(receiver->blob, unread(receiver).data, copied);
    receiver->blob_bytes -= copied;
    receiver->start += copied;
    size_t skipped = EMB_MIN(receiver->skip_bytes, unread(receiver).size);
    receiver->skip_bytes -= skipped;
    receiver->start += skipped;
    return receiver->skip_bytes == 0;
}

static emb_status fill_sinks(emb_receiver *receiver, emb_request *request, emb_error *error)
{
    while (take_blob(receiver)) {
        if (receiver->sinks_begun == request->sink_count) {
            emb_request_answer(request, NULL);
            break;
        }
        int64_t size;
        EMB_TRY(take_header(receiver, '$', &size, error));
        if (size < 0)
            break;
        emb_sink *sink = &request->sinks[receiver->sinks_begun++];
        sink->got_bytes = size;
        receiver->blob = sink->data;
        receiver->blob_bytes = sink->got_bytes <= sink->capacity_bytes ? sink->got_bytes : 0;
        receiver->skip_bytes = sink->got_bytes - receiver->blob_bytes + LINE_END_BYTES;
    }
    return EMB_OK;
}

static emb_status begin_reply(emb_receiver *receiver, const emb_request *request, emb_error *error)
{
    bool is_array = request->sink_count > 1;
    if (!request->sink_count || unread(receiver).data[0] != (is_array ? '*' : '$')) {
        receiver->state = EMB_RECEIVER_PARSING;
        return EMB_OK;
    }
    if (is_array) {
        int64_t count;
        EMB_TRY(take_header(receiver, '*', &count, error));
        if (count < 0)
            return EMB_OK;
        if ((size_t)count != request->sink_count)
            return emb_fail(error, EMB_ERR, "expected a reply of %zu items, got %zu",
                            request->sink_count, (size_t)count);
    }
    receiver->state = EMB_RECEIVER_SINKING;
    receiver->sinks_begun = 0;
    return EMB_OK;
}

emb_status emb_receiver_consume(emb_receiver *receiver, emb_request *request, emb_error *error)
{
    if (receiver->state == EMB_RECEIVER_BETWEEN_REPLIES && unread(receiver).size)
        EMB_TRY(begin_reply(receiver, request, error));
    if (receiver->state == EMB_RECEIVER_PARSING)
        EMB_TRY(parse(receiver, request, error));
    if (receiver->state == EMB_RECEIVER_SINKING)
        EMB_TRY(fill_sinks(receiver, request, error));
    if (request->ended)
        receiver->state = EMB_RECEIVER_BETWEEN_REPLIES;
    return EMB_OK;
}

static ssize_t receive_blob(emb_receiver *receiver, int socket, int flags)
{
    /* Not MSG_WAITALL: that sleeps between the pieces, and each waking costs the sender dearly. */
    struct iovec parts[] = {{receiver->blob, receiver->blob_bytes},
                            {receiver->buffer, sizeof receiver->buffer}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = EMB_COUNT_OF(parts)};
    ssize_t got = recvmsg(socket, &message, flags);
    if (got > 0) {
        size_t direct_bytes = EMB_MIN((size_t)got, receiver->blob_bytes);
        receiver->blob += direct_bytes;
        receiver->blob_bytes -= direct_bytes;
        receiver->end = got - direct_bytes;
    }
    return got;
}

static ssize_t receive_with_descriptor(int socket, struct iovec room, int flags, int *descriptor)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &room,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *extra = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (extra && extra->cmsg_type == SCM_RIGHTS && extra->cmsg_len == CMSG_LEN(sizeof(int))) {
        if (*descriptor >= 0)
            close(*descriptor);
        memcpy(descriptor, CMSG_DATA(extra), sizeof(int));
    }
    return got;
}

ssize_t emb_receiver_fill(emb_receiver *receiver, const emb_request *request, int socket,
                          bool blocking)
{
    int flags = blocking ? 0 : MSG_DONTWAIT;
    emb_bytes kept = unread(receiver); /* at most the start of a header */
    memmove(receiver->buffer, kept.data, kept.size);
    receiver->start = 0;
    receiver->end = kept.size;
    if (receiver->blob_bytes)
        return receive_blob(receiver, socket, flags);

    struct iovec room = {receiver->buffer + kept.size, sizeof receiver->buffer - kept.size};
    ssize_t got = request->descriptor
                      ? receive_with_descriptor(socket, room, flags, request->descriptor)
                      : recv(socket, room.iov_base, room.iov_len, flags);
    receiver->end += EMB_MAX(got, 0);
    return got;
}

void emb_receiver_reset(emb_receiver *receiver)
{
    if (receiver->parser)
        redisReaderFree(receiver->parser);
    memset(receiver, 0, offsetof(emb_receiver, buffer));
}

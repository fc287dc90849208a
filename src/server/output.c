#include "server/output.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "tensor/literal.h"

/* Small items get past the limit, so that a write's answer or an error always can. */
enum { HEADER_BYTES = EMB_NUMBER_BYTES + 3, SMALL_BYTES = 2048 };

static bool is_within_limit(const emb_output *output, size_t bytes)
{
    uint64_t used_bytes = emb_output_position(output) - output->reply_start;
    return bytes <= output->limit_bytes && used_bytes <= output->limit_bytes - bytes;
}

static bool make_room(emb_output *output, size_t bytes)
{
    if (output->reply.failure != EMB_OK)
        return false;
    if (bytes > SMALL_BYTES && !is_within_limit(output, bytes))
        output->reply.failure = EMB_ERR;
    else if (!emb_buffer_reserve(&output->buffer, bytes + HEADER_BYTES + 2))
        output->reply.failure = EMB_OOM;
    return output->reply.failure == EMB_OK;
}

void emb_output_explain_failure(const emb_output *output, emb_error *error)
{
    if (output->reply.failure == EMB_OOM)
        emb_error_set(error, EMB_OOM, "no memory for the reply: see maxmemory");
    else
        emb_error_set(error, EMB_ERR,
                      "the reply could be over %zu bytes (max-reply-bytes); ask for fewer rows",
                      output->limit_bytes);
}

static void end_line(emb_output *output)
{
    emb_buffer_put(&output->buffer, "\r\n", 2);
}

/* Writes a line such as `$12`, with room for `body_bytes` to follow. */
static bool put_header(emb_output *output, char kind, int64_t number, size_t body_bytes)
{
    if (!make_room(output, body_bytes))
        return false;
    emb_buffer *buffer = &output->buffer;
    buffer->data[buffer->end++] = kind;
    buffer->end += emb_integer_format(number, buffer->data + buffer->end);
    end_line(output);
    return true;
}

static void put_line(emb_output *output, const char *kind, emb_bytes text)
{
    if (!make_room(output, text.size))
        return;
    emb_buffer_put(&output->buffer, kind, strlen(kind));
    emb_buffer_put(&output->buffer, text.data, text.size);
    end_line(output);
}

static void put_status(emb_reply *reply, const char *text)
{
    put_line((emb_output *)reply, "+", emb_bytes_of(text));
}

static void put_error(emb_reply *reply, const char *code, const char *message)
{
    char line[SMALL_BYTES];
    (void)snprintf(line, sizeof line, "%s %s", code, message);
    for (char *at = line; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    put_line((emb_output *)reply, "-", emb_bytes_of(line));
}

static void put_integer(emb_reply *reply, int64_t value)
{
    put_header((emb_output *)reply, ':', value, 0);
}

static void put_bulk(emb_reply *reply, emb_bytes bytes)
{
    emb_output *output = (emb_output *)reply;
    if (!put_header(output, '$', (int64_t)bytes.size, bytes.size))
        return;
    emb_buffer_put(&output->buffer, bytes.data, bytes.size);
    end_line(output);
}

static bool is_resp3(const emb_reply *reply)
{
    return ((const emb_output *)reply)->protocol == 3;
}

static void put_real(emb_reply *reply, emb_bytes digits)
{
    if (is_resp3(reply))
        put_line((emb_output *)reply, ",", digits);
    else
        put_bulk(reply, digits);
}

static void put_null(emb_reply *reply)
{
    put_line((emb_output *)reply, is_resp3(reply) ? "_" : "$-1", (emb_bytes){0});
}

static emb_status allow(emb_reply *reply, size_t bytes, emb_error *error)
{
    const emb_output *output = (emb_output *)reply;
    if (is_within_limit(output, bytes))
        return EMB_OK;
    emb_output_explain_failure(output, error);
    return error->code;
}

/* Many small items can add up, so the limit is looked at again for each group of them. */
static void put_group(emb_reply *reply, char kind, size_t count)
{
    if (reply->failure == EMB_OK && !is_within_limit((emb_output *)reply, count))
        reply->failure = EMB_ERR;
    put_header((emb_output *)reply, kind, (int64_t)count, 0);
}

static void put_array(emb_reply *reply, size_t count)
{
    put_group(reply, '*', count);
}

static void put_map(emb_reply *reply, size_t pairs)
{
    put_group(reply, is_resp3(reply) ? '%' : '*', is_resp3(reply) ? pairs : 2 * pairs);
}

static char *open_blob(emb_reply *reply, size_t bytes, emb_error *error)
{
    emb_output *output = (emb_output *)reply;
    if (allow(reply, bytes, error) != EMB_OK)
        return NULL;
    if (!put_header(output, '$', (int64_t)bytes, bytes)) {
        emb_output_explain_failure(output, error);
        return NULL;
    }
    output->blob_left_bytes = bytes;
    return output->buffer.data + output->buffer.end;
}

/* Whenever the socket takes all there is, the buffer starts over, and so stays in the cache. */
static char *advance(emb_reply *reply, size_t bytes)
{
    emb_output *output = (emb_output *)reply;
    output->buffer.end += bytes;
    output->blob_left_bytes -= bytes;
    if (output->blob_left_bytes == 0)
        end_line(output);
    else if (output->may_stream)
        emb_output_send(output);
    return output->buffer.data + output->buffer.end;
}

void emb_output_init(emb_output *output, int fd, const emb_allocator *allocator, size_t limit_bytes)
{
    static const emb_reply_ops ops = {put_status, put_error, put_integer, put_real,
                                      put_bulk,   put_null,  put_array,   put_map,
                                      allow,      open_blob, advance};
    *output = (emb_output){.reply.ops = &ops,
                           .buffer.allocator = allocator,
                           .fd = fd,
                           .protocol = 2,
                           .limit_bytes = limit_bytes,
                           .passenger = -1};
}

void emb_output_rewind(emb_output *output, uint64_t position)
{
    if (position < output->sent_bytes)
        output->broken = true;
    else
        output->buffer.end = output->buffer.start + (position - output->sent_bytes);
    output->reply.failure = EMB_OK;
}

void emb_output_fail(emb_output *output, const emb_error *error)
{
    put_error(&output->reply, emb_status_name(error->code), error->message);
    output->broken |= output->reply.failure != EMB_OK;
}

static ssize_t send_with_passenger(emb_output *output, struct iovec bytes)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.room = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &output->passenger, sizeof(int));
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t sent = sendmsg(output->fd, &message, MSG_NOSIGNAL);
    if (sent > 0)
        output->passenger = -1;
    return sent;
}

void emb_output_send(emb_output *output)
{
    emb_buffer *buffer = &output->buffer;
    if (output->broken || emb_buffer_size(buffer) == 0)
        return;
    struct iovec bytes = {buffer->data + buffer->start, emb_buffer_size(buffer)};
    ssize_t sent = output->passenger >= 0
                       ? send_with_passenger(output, bytes)
                       : send(output->fd, bytes.iov_base, bytes.iov_len, MSG_NOSIGNAL);
    if (sent < 0) {
        output->broken = errno != EAGAIN && errno != EINTR;
        return;
    }
    output->sent_bytes += (size_t)sent;
    emb_buffer_consume(buffer, (size_t)sent);
}

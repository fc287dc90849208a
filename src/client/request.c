#include "client/request.h"

#include <sys/socket.h>

#include "tensor/literal.h"

enum { FRAME_BYTES = EMB_NUMBER_BYTES + sizeof "$\r\n\r\n", PIECES_PER_SEND = 128 };

static char *put_line_end(char *out)
{
    return mempcpy(out, "\r\n", 2);
}

static char *put_header(char *out, char kind, size_t size)
{
    *out++ = kind;
    return put_line_end(out + emb_integer_format((int64_t)size, out));
}

emb_status emb_request_encode(emb_request *request, const emb_bytes *words, size_t count,
                              emb_error *error)
{
    size_t text_bytes = FRAME_BYTES;
    size_t piece_count = 1;
    for (size_t i = 0; i < count; i++) {
        bool copied = words[i].size <= EMB_LONGEST_COPIED_WORD_BYTES;
        text_bytes += FRAME_BYTES + (copied ? words[i].size : 0);
        piece_count += copied ? 0 : 2;
    }
    struct iovec *piece = emb_scratch_take(&request->memory, piece_count, sizeof *piece, error);
    char *text = piece ? emb_scratch_take(&request->memory, text_bytes, 1, error) : NULL;
    if (!text)
        return EMB_OOM;
    request->pieces = piece;
    request->piece_count = piece_count;

    char *out = put_header(text, '*', count);
    for (size_t i = 0; i < count; i++) {
        out = put_header(out, '$', words[i].size);
        if (words[i].size > EMB_LONGEST_COPIED_WORD_BYTES) {
            *piece++ = (struct iovec){text, out - text};
            *piece++ = (struct iovec){(void *)words[i].data, words[i].size};
            text = out;
        } else if (words[i].size) {
            out = mempcpy(out, words[i].data, words[i].size);
        }
        out = put_line_end(out);
    }
    *piece = (struct iovec){text, out - text};
    return EMB_OK;
}

/* Returns how many of the bytes belong to later requests. */
static size_t count_sent(emb_request *request, size_t bytes)
{
    bytes += request->sent_bytes;
    while (!emb_request_is_sent(request) && bytes >= request->pieces[request->sent_pieces].iov_len)
        bytes -= request->pieces[request->sent_pieces++].iov_len;
    request->delivered |= emb_request_is_sent(request);
    request->sent_bytes = emb_request_is_sent(request) ? 0 : bytes;
    return bytes - request->sent_bytes;
}

bool emb_request_send(emb_request *first, int socket)
{
    struct iovec window[PIECES_PER_SEND];
    size_t count = 0;
    const emb_request *request = first;
    size_t piece = first->sent_pieces;
    do {
        window[count++] = request->pieces[piece++];
        if (piece == request->piece_count) {
            request = request->next;
            piece = 0;
        }
    } while (request && count < PIECES_PER_SEND);
    window->iov_base = (char *)window->iov_base + first->sent_bytes;
    window->iov_len -= first->sent_bytes;

    const int flags = MSG_DONTWAIT | MSG_NOSIGNAL | (request ? MSG_MORE : 0);
    struct msghdr message = {.msg_iov = window, .msg_iovlen = count};
    ssize_t sent = count == 1 ? send(socket, window->iov_base, window->iov_len, flags)
                              : sendmsg(socket, &message, flags);
    if (sent < 0)
        return false;
    for (size_t left = sent; first && left; first = first->next)
        left = count_sent(first, left);
    return true;
}

static void take_error(const char *text, emb_error *error)
{
    emb_bytes first = {text, strcspn(text, " ")};
    const char *rest = text + first.size + (text[first.size] == ' ');
    if (emb_bytes_is(first, emb_status_name(EMB_MISCONF)) &&
        strncmp(rest, EMB_UNCONFIRMED, strlen(EMB_UNCONFIRMED)) == 0) {
        emb_error_set(error, EMB_IO, "%s", rest);
        return;
    }
    for (emb_status code = EMB_ERR; code <= EMB_RESYNC; code++) {
        if (emb_bytes_is(first, emb_status_name(code))) {
            emb_error_set(error, code, "%s", rest);
            return;
        }
    }
    emb_error_set(error, emb_bytes_is(first, "WRONGPASS") ? EMB_NOAUTH : EMB_ERR, "%s", text);
}

void emb_request_answer(emb_request *request, redisReply *reply)
{
    request->ended = true;
    request->reply = reply;
    if (reply && reply->type == REDIS_REPLY_ERROR)
        take_error(reply->str, &request->error);
    else if (reply && request->sink_count)
        emb_error_set(&request->error, EMB_IO, "expected a blob in the reply, got something else");
}

void emb_request_clear(emb_request *request)
{
    if (request->reply)
        freeReplyObject(request->reply);
    emb_scratch_reset(&request->memory);
    emb_scratch memory = request->memory;
    memset(request, 0, offsetof(emb_request, error.message));
    request->memory = memory;
}

void emb_request_free(emb_request *request)
{
    emb_scratch_release(&request->memory);
    emb_request_clear(request);
}

redisReply *emb_map_field(const redisReply *map, const char *key)
{
    for (size_t i = 0; i + 1 < map->elements; i += 2)
        if (emb_bytes_is(emb_reply_bytes(map->element[i]), key))
            return map->element[i + 1];
    return NULL;
}

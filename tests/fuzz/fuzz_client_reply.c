/* Whatever a server sends, in whatever pieces, libembstore writes only within a request's sinks.
 * The first byte picks the number of sinks, and the second the size of the pieces. */
#include <ctype.h>
#include <stdlib.h>

#include "client/receiver.h"

enum { SINK_BYTES = 16, MOST_COUNT_DIGITS = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* hiredis allocates for an array as soon as it reads the count. */
static bool claims_a_huge_array(const uint8_t *data, size_t size)
{
    for (size_t i = 0, start = 0; i < size; i++) {
        if (!isdigit(data[i]))
            start = i;
        else if (data[start] != '$' && i - start > MOST_COUNT_DIGITS)
            return true;
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static emb_receiver receiver;
    if (size < 2 || claims_a_huge_array(data, size))
        return 0;
    emb_request request = {0};
    emb_error error;
    void *rooms[EMB_MAX_SINKS] = {malloc(SINK_BYTES), malloc(SINK_BYTES), malloc(SINK_BYTES)};
    for (size_t at = 2;;) {
        request.sink_count = data[0] % (EMB_MAX_SINKS + 1);
        for (size_t i = 0; i < EMB_MAX_SINKS; i++)
            request.sinks[i] = (emb_sink){rooms[i], SINK_BYTES, 0};
        if (emb_receiver_consume(&receiver, &request, &error) != EMB_OK)
            break;
        if (request.ended) {
            emb_request_clear(&request);
            continue;
        }
        size_t piece = EMB_MIN((size_t)data[1] + 1, size - at);
        if (piece == 0 || piece > sizeof receiver.buffer - receiver.end)
            break;
        memcpy(receiver.buffer + receiver.end, data + at, piece);
        receiver.end += piece;
        at += piece;
    }
    for (size_t i = 0; i < EMB_MAX_SINKS; i++)
        free(rooms[i]);
    emb_request_free(&request);
    emb_receiver_reset(&receiver);
    return 0;
}

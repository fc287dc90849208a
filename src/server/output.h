/* A connection's replies in RESP2 or RESP3, from being written until the kernel has them. */
#ifndef EMB_SERVER_OUTPUT_H
#define EMB_SERVER_OUTPUT_H

#include "commands/reply.h"
#include "server/buffer.h"

typedef struct emb_output {
    emb_reply reply; /* first, so that its functions can find the rest */
    emb_buffer buffer;
    int fd;
    int protocol;
    size_t limit_bytes;   /* on one reply */
    uint64_t sent_bytes;  /* ever */
    uint64_t reply_start; /* a position */
    size_t blob_left_bytes;
    bool may_stream; /* all that is buffered may be sent before the command ends */
    bool broken;     /* the peer is gone, or the stream of replies cannot be made whole */
    int passenger;   /* a descriptor to send along with the next bytes, or -1 */
} emb_output;

void emb_output_init(emb_output *output, int fd, const emb_allocator *allocator,
                     size_t limit_bytes);

/* Counts all the bytes ever written. */
static inline uint64_t emb_output_position(const emb_output *output)
{
    return output->sent_bytes + emb_buffer_size(&output->buffer);
}

/* Takes back all that was written since `position`. If some is sent already, the output is broken.
 */
void emb_output_rewind(emb_output *output, uint64_t position);

/* Writes an error, or the one behind `reply.failure`. An error is exempt from the limit. */
void emb_output_fail(emb_output *output, const emb_error *error);
void emb_output_explain_failure(const emb_output *output, emb_error *error);

/* Sends what the socket takes without waiting. */
void emb_output_send(emb_output *output);

#endif

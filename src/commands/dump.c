/* The commands that read a table as it was at one moment. An image pushes its rows, from writers'
 * threads too, so they wait in a queue until the client asks. */
#include <pthread.h>
#include <utlist.h>

#include "base/clock.h"
#include "commands/groups.h"
#include "commands/operands.h"
#include "commands/transfer.h"
#include "store/image.h"

typedef struct parcel {
    struct parcel *prev, *next;
    emb_scratch memory; /* holds the parcel itself too */
    emb_bytes columns[EMB_MAX_TENSORS];
} parcel;

typedef struct emb_dump {
    emb_scratch memory; /* holds the dump itself */
    emb_image *image;
    bool drained;
    pthread_mutex_t lock;
    parcel *queue;
} dump;

static void release(emb_scratch memory)
{
    emb_scratch_release(&memory);
}

static parcel *pop(dump *self)
{
    pthread_mutex_lock(&self->lock);
    parcel *first = self->queue;
    if (first)
        DL_DELETE(self->queue, first);
    pthread_mutex_unlock(&self->lock);
    return first;
}

static void empty(dump *self)
{
    for (parcel *first; (first = pop(self));)
        release(first->memory);
}

static emb_status enqueue(void *context, const emb_piece *piece, emb_error *error)
{
    dump *self = context;
    const emb_outline *outline = emb_image_outline(self->image);
    emb_scratch memory = {.allocator = self->memory.allocator};
    size_t bytes = sizeof(parcel);
    for (size_t i = 0; i < outline->column_count; i++)
        bytes += piece->count * emb_tensor_row_bytes(&outline->columns[i]);
    parcel *added = emb_scratch_take(&memory, bytes, 1, error);
    if (!added) {
        empty(self);
        return emb_error_prefix(error, "too many rows changed while the table was being dumped");
    }
    added->memory = memory;
    char *end = (char *)(added + 1);
    for (size_t i = 0; i < outline->column_count; i++) {
        added->columns[i] =
            (emb_bytes){end, piece->count * emb_tensor_row_bytes(&outline->columns[i])};
        end = mempcpy(end, piece->columns[i], added->columns[i].size);
    }
    pthread_mutex_lock(&self->lock);
    DL_APPEND(self->queue, added);
    pthread_mutex_unlock(&self->lock);
    return EMB_OK;
}

void emb_dump_end(emb_holdings *holdings)
{
    dump *self = holdings->dump;
    if (!self)
        return;
    emb_image_end(self->image);
    empty(self);
    pthread_mutex_destroy(&self->lock);
    release(self->memory);
    holdings->dump = NULL;
}

static emb_status cut(emb_call *call)
{
    emb_session *session = call->session;
    emb_scratch memory = {.allocator = session->scratch.allocator};
    dump *self = call->holdings->dump = emb_scratch_take(&memory, 1, sizeof *self, &session->error);
    if (!self)
        return EMB_OOM;
    *self = (dump){.memory = memory, .lock = PTHREAD_MUTEX_INITIALIZER};
    emb_store_exclude(session);
    emb_status status = emb_image_begin(session, call->table, enqueue, self, &self->image);
    emb_store_admit(session);
    EMB_TRY(status);
    const emb_outline *outline = emb_image_outline(self->image);
    char *encoded = emb_call_take(call, emb_outline_encode(outline, NULL), 1);
    if (!encoded)
        return EMB_OOM;
    return emb_reply_bulk(call->reply, (emb_bytes){encoded, emb_outline_encode(outline, encoded)});
}

static emb_status begin(emb_call *call)
{
    emb_dump_end(call->holdings);
    emb_status status = cut(call);
    call->holdings->dump_read_us = emb_clock_us();
    if (status != EMB_OK || call->reply->failure != EMB_OK)
        emb_dump_end(call->holdings);
    return status;
}

static emb_status next(emb_call *call)
{
    dump *self = call->holdings->dump;
    if (!self)
        return emb_fail(&call->session->error, EMB_ERR,
                        "expected EMB.DUMP BEGIN first, and no pause longer than dump-timeout");
    emb_status status = EMB_OK;
    parcel *first;
    while (!(first = pop(self)) && !self->drained && status == EMB_OK)
        status = emb_image_step(call->session, self->image, 1, &self->drained);
    call->holdings->dump_read_us = emb_clock_us();
    size_t count = first ? emb_image_outline(self->image)->column_count : 0;
    emb_reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++)
        emb_reply_bulk(call->reply, first->columns[i]);
    if (first)
        release(first->memory);
    /* After any error, going on would leave a gap. */
    if (!first || status != EMB_OK || call->reply->failure != EMB_OK)
        emb_dump_end(call->holdings);
    return status;
}

static const emb_command_spec commands[] = {
    {.name = "EMB.DUMP BEGIN",
     .run = begin,
     .flags = EMB_READS | EMB_USES_TABLE | EMB_NOT_IN_MULTI,
     .params = EMB_PARAMS(&emb_param_table),
     .summary = "Begin to read all that a table holds, as it is at this moment.",
     .details =
         "Writes go on. A row that changes before it is read is first copied, and the copies "
         "count towards `maxmemory`. A connection has one dump at a time, which ends with "
         "its last row, an error, a pause of `dump-timeout`, or the connection.",
     .reply =
         "the table's outline, as a blob: its options, and the names and shapes of its columns"},
    {.name = "EMB.DUMP NEXT",
     .run = next,
     .flags = EMB_READS | EMB_NOT_IN_MULTI,
     .summary = "Read the dump's next rows, in no set order.",
     .reply = "a blob for each column: the ids, the values as stored, and any others; an empty "
              "array at the end"},
    {0},
};

const emb_command_group emb_dump_commands = {"Moving a table out", commands};

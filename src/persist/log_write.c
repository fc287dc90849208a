#include <fcntl.h>
#include <unistd.h>

#include "persist/log.h"
#include "persist/snapshot.h"

#define LEAST_RESERVE_BYTES (1 * EMB_MIB)
#define MOST_RESERVE_BYTES (8 * EMB_MIB) /* ext4 can take a millisecond for every five */
#define UNCACHE_UNIT_BYTES (2 * EMB_MIB)

/* Beyond this, a copy costs more than a write saves. */
#define MOST_HELD_PAYLOAD_BYTES (20 * EMB_KIB)

static uint64_t hash_payload(const emb_encoded *payload)
{
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_64bits_reset(&state);
    for (size_t i = 0; i < payload->piece_count; i++)
        XXH3_64bits_update(&state, payload->pieces[i].iov_base, payload->pieces[i].iov_len);
    return XXH3_64bits_digest(&state);
}

void emb_frame_make(emb_frame *frame, emb_frame_kind kind, const emb_record *record)
{
    frame->payload.piece_count = frame->payload.bytes = 0;
    if (record)
        emb_record_encode(record, &frame->payload);
    frame->head = (emb_frame_head){0, kind, frame->payload.bytes, hash_payload(&frame->payload)};
    frame->head.hash = emb_frame_head_hash(&frame->head);
}

static emb_bytes make_header(emb_log_header *header, uint64_t number, uint64_t synced_bytes)
{
    *header =
        (emb_log_header){.format = EMB_FORMAT, .number = number, .synced_bytes = synced_bytes};
    memcpy(header->magic, EMB_LOG_MAGIC, sizeof header->magic);
    header->hash = emb_log_header_hash(header);
    return (emb_bytes){(const char *)header, sizeof *header};
}

emb_status emb_log_create(const char *path, uint64_t number, emb_error *error)
{
    emb_log_header header;
    emb_path unfinished = emb_path_of("%s" EMB_UNFINISHED, path);
    EMB_TRY(emb_path_put(unfinished.text, make_header(&header, number, sizeof header), error));
    return emb_path_publish(unfinished.text, path, error);
}

static emb_status note_synced(emb_log *log, uint64_t bytes, emb_error *error)
{
    emb_log_header header;
    log->synced_bytes = bytes;
    return emb_file_write(&log->file, 0, make_header(&header, log->number, bytes), error);
}

static emb_status shorten(emb_log *log, emb_error *error)
{
    if (ftruncate(log->file.fd, (off_t)log->bytes) != 0)
        return emb_fail_errno(error, log->file.path, "truncate");
    return EMB_OK;
}

emb_status emb_log_open(emb_log *log, const char *path, uint64_t number, uint64_t bytes,
                        emb_error *error)
{
    *log = (emb_log){.number = number, .bytes = bytes, .reserved_bytes = bytes};
    EMB_TRY(emb_file_open(&log->file, path, O_WRONLY, error));
    /* The second sync is for the header, which may have vouched for more than is kept. */
    if (shorten(log, error) == EMB_OK && emb_log_sync(log, bytes, error) == EMB_OK &&
        emb_file_sync(&log->file, error) == EMB_OK)
        return EMB_OK;
    emb_file_close(&log->file);
    return error->code;
}

static uint64_t end_of(const emb_log *log, const emb_frame *frame)
{
    return log->bytes + log->held_bytes + sizeof frame->head + frame->payload.bytes;
}

/* A commit and a seal may follow. */
static uint64_t room_for(const emb_log *log, const emb_frame *frame)
{
    return end_of(log, frame) + 2 * sizeof frame->head;
}

bool emb_log_lacks_room(const emb_log *log, const emb_frame *frame)
{
    return frame->payload.bytes > 0 && room_for(log, frame) > log->reserved_bytes;
}

static emb_status make_room(emb_log *log, uint64_t end, emb_error *error)
{
    uint64_t from = log->reserved_bytes;
    uint64_t ahead = EMB_MIN(EMB_MAX(log->bytes, LEAST_RESERVE_BYTES), MOST_RESERVE_BYTES);
    if (emb_file_reserve(&log->file, from, end + ahead - from, error) == EMB_OK)
        end += ahead;
    else
        EMB_TRY(emb_file_reserve(&log->file, from, end - from, error));
    log->reserved_bytes = end;
    return EMB_OK;
}

/* The first piece is left free for the held frames. */
static emb_status write_out(emb_log *log, struct iovec *pieces, size_t count, uint64_t end,
                            emb_error *error)
{
    pieces[0] = (struct iovec){log->held, log->held_bytes};
    log->torn = emb_file_write_pieces(&log->file, log->bytes, pieces, count, error) != EMB_OK;
    if (log->torn)
        return error->code;
    log->bytes = end;
    log->held_bytes = 0;
    return EMB_OK;
}

emb_status emb_log_append(emb_log *log, const emb_frame *frame, bool may_hold, emb_error *error)
{
    const emb_encoded *payload = &frame->payload;
    if (log->torn)
        return emb_fail(error, EMB_IO, "%s: an earlier write failed", log->file.path);
    uint64_t end = end_of(log, frame);
    if (emb_log_lacks_room(log, frame))
        EMB_TRY(make_room(log, room_for(log, frame), error));
    struct iovec pieces[2 + EMB_COUNT_OF(payload->pieces)];
    size_t count = 2 + payload->piece_count;
    pieces[1] = (struct iovec){(void *)&frame->head, sizeof frame->head};
    memcpy(pieces + 2, payload->pieces, payload->piece_count * sizeof *pieces);
    if (!may_hold || payload->bytes > MOST_HELD_PAYLOAD_BYTES ||
        end - log->bytes > sizeof log->held)
        return write_out(log, pieces, count, end, error);
    for (size_t i = 1; i < count; log->held_bytes += pieces[i++].iov_len)
        memcpy(log->held + log->held_bytes, pieces[i].iov_base, pieces[i].iov_len);
    return EMB_OK;
}

emb_status emb_log_flush(emb_log *log, emb_error *error)
{
    if (log->torn || log->held_bytes == 0)
        return EMB_OK;
    return write_out(log, &(struct iovec){0}, 1, log->bytes + log->held_bytes, error);
}

emb_status emb_log_sync(emb_log *log, uint64_t bytes, emb_error *error)
{
    if (bytes == log->synced_bytes)
        return EMB_OK;
    EMB_TRY(emb_file_sync(&log->file, error));
    /* Nothing reads the log back, so its pages are better reused than kept. The first unit has the
     * header, and the last is still being filled. */
    uint64_t from = EMB_MAX(log->synced_bytes / UNCACHE_UNIT_BYTES, 1) * UNCACHE_UNIT_BYTES;
    uint64_t to = bytes / UNCACHE_UNIT_BYTES * UNCACHE_UNIT_BYTES;
    if (from < to)
        (void)posix_fadvise(log->file.fd, (off_t)from, (off_t)(to - from), POSIX_FADV_DONTNEED);
    return note_synced(log, bytes, error);
}

void emb_log_close(emb_log *log)
{
    emb_error ignored;
    if (log->file.path && log->reserved_bytes > log->bytes)
        (void)shorten(log, &ignored);
    emb_file_close(&log->file);
}

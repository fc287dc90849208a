#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "persist/log.h"

/* The least that a disk writes at once. */
enum { SECTOR_BYTES = 512 };

#define READ_AHEAD_BYTES (256 * EMB_KIB)

typedef struct reader {
    emb_file file;
    emb_log_visitor visitor;
    emb_log_summary *summary;
    emb_error *error;
    /* The part of the file that is in memory. */
    char *window;
    size_t capacity_bytes;
    uint64_t window_from;
    uint64_t window_to;
} reader;

typedef struct frame {
    bool cut; /* a crash left no whole frame here */
    emb_frame_kind kind;
    emb_bytes payload; /* until the next read */
    uint64_t end;
} frame;

/* Shows a range that lies within the file, until the next call. */
static emb_status view(reader *in, uint64_t from, uint64_t to, const char **data)
{
    if (!in->window || from < in->window_from || to > in->window_to) {
        size_t bytes = EMB_MIN(EMB_MAX(to - from, READ_AHEAD_BYTES), in->file.bytes - from);
        in->window_from = in->window_to = from;
        if (!in->window || bytes > in->capacity_bytes) {
            free(in->window);
            in->window = malloc(bytes + 1);
            in->capacity_bytes = bytes;
        }
        if (!in->window)
            return emb_fail(in->error, EMB_OOM, "%s: no memory for a record of %zu bytes",
                            in->file.path, bytes);
        EMB_TRY(emb_file_read(&in->file, from, in->window, bytes, in->error));
        in->window_to = from + bytes;
    }
    *data = in->window + (from - in->window_from);
    return EMB_OK;
}

static emb_status damaged(const reader *in, uint64_t offset, const char *cause)
{
    return emb_fail(in->error, EMB_ERR, "%s: damaged at byte %" PRIu64 ": %s", in->file.path,
                    offset, cause);
}

/* Judges a frame, or its head, that fails its checksum. A power cut leaves zeros from where the
 * frame starts, or from the start of one of its sectors, to the end of that sector. */
static emb_status judge_mismatch(reader *in, uint64_t from, uint64_t to, frame *found)
{
    static const char zeros[SECTOR_BYTES];
    for (uint64_t at = from, end; from >= in->summary->synced_bytes && at < to; at = end) {
        end = EMB_MIN(emb_round_up(at + 1, SECTOR_BYTES), in->file.bytes);
        const char *data;
        EMB_TRY(view(in, at, end, &data));
        if (memcmp(data, zeros, end - at) == 0) {
            found->cut = true;
            return EMB_OK;
        }
    }
    return damaged(in, from, "a record does not match its checksum");
}

static emb_status read_frame(reader *in, uint64_t offset, frame *found)
{
    emb_frame_head head;
    uint64_t payload_at = offset + sizeof head;
    *found = (frame){.cut = payload_at > in->file.bytes};
    if (found->cut)
        return EMB_OK;
    const char *data;
    EMB_TRY(view(in, offset, payload_at, &data));
    memcpy(&head, data, sizeof head);
    if (head.hash != emb_frame_head_hash(&head))
        return judge_mismatch(in, offset, payload_at, found);
    if (head.kind < EMB_FRAME_WRITE || head.kind > EMB_FRAME_SEAL)
        return damaged(in, offset, "a frame is of an unknown kind");
    found->cut = head.payload_bytes > in->file.bytes - payload_at;
    if (found->cut)
        return EMB_OK;
    found->kind = head.kind;
    found->end = payload_at + head.payload_bytes;
    EMB_TRY(view(in, payload_at, found->end, &data));
    found->payload = (emb_bytes){data, head.payload_bytes};
    if (head.payload_hash != XXH3_64bits(data, head.payload_bytes))
        return judge_mismatch(in, offset, found->end, found);
    return EMB_OK;
}

static emb_status visit_record(reader *in, uint64_t offset, emb_bytes payload)
{
    emb_record record;
    if (emb_record_decode(payload, &record, in->error) != EMB_OK ||
        in->visitor.visit(in->visitor.context, &record, in->error) != EMB_OK)
        return emb_error_prefix(in->error, "%s: the record at byte %" PRIu64, in->file.path,
                                offset);
    in->summary->records++;
    return EMB_OK;
}

/* Given a transaction's first step in `last`, finds its commit there, and only then visits it. */
static emb_status read_transaction(reader *in, uint64_t offset, frame *last)
{
    while (!last->cut && last->kind == EMB_FRAME_STEP)
        EMB_TRY(read_frame(in, last->end, last));
    if (last->cut)
        return EMB_OK;
    if (last->kind != EMB_FRAME_COMMIT)
        return damaged(in, offset, "a transaction has no end");
    for (frame step;; offset = step.end) {
        EMB_TRY(read_frame(in, offset, &step));
        if (step.cut || step.kind != EMB_FRAME_STEP)
            return EMB_OK;
        EMB_TRY(visit_record(in, offset, step.payload));
    }
}

static emb_status read_frames(reader *in)
{
    emb_log_summary *summary = in->summary;
    while (!summary->sealed) {
        uint64_t offset = summary->good_bytes;
        frame next;
        EMB_TRY(read_frame(in, offset, &next));
        if (!next.cut && next.kind == EMB_FRAME_COMMIT)
            return damaged(in, offset, "a transaction has no start");
        if (!next.cut && next.kind == EMB_FRAME_STEP)
            EMB_TRY(read_transaction(in, offset, &next));
        if (next.cut)
            return EMB_OK;
        if (next.kind == EMB_FRAME_WRITE)
            EMB_TRY(visit_record(in, offset, next.payload));
        summary->sealed = next.kind == EMB_FRAME_SEAL;
        summary->good_bytes = next.end;
        EMB_TRY(emb_progress_add(in->visitor.progress, next.end - offset, in->error));
    }
    if (summary->good_bytes < summary->file_bytes)
        return damaged(in, summary->good_bytes, "more follows the log's last frame");
    return EMB_OK;
}

static emb_status read_header(reader *in, uint64_t number)
{
    emb_log_header header;
    EMB_TRY(emb_file_read(&in->file, 0, &header, sizeof header, in->error));
    if (memcmp(header.magic, EMB_LOG_MAGIC, sizeof header.magic) != 0)
        return damaged(in, 0, "it does not begin as a log does");
    if (emb_format_check((int64_t)header.format, in->error) != EMB_OK)
        return emb_error_prefix(in->error, "%s", in->file.path);
    if (header.hash != emb_log_header_hash(&header))
        return damaged(in, 0, "the header does not match its checksum");
    if (header.number != number)
        return emb_fail(in->error, EMB_ERR, "%s: expected log %" PRIu64 ", got log %" PRIu64,
                        in->file.path, number, header.number);
    in->summary->good_bytes = sizeof header;
    in->summary->synced_bytes = header.synced_bytes;
    return EMB_OK;
}

emb_status emb_log_read(const char *path, uint64_t number, emb_log_visitor visitor,
                        emb_log_summary *summary, emb_error *error)
{
    reader in = {.visitor = visitor, .summary = summary, .error = error};
    *summary = (emb_log_summary){0};
    EMB_TRY(emb_file_open(&in.file, path, O_RDONLY, error));
    summary->file_bytes = in.file.bytes;
    emb_status status = read_header(&in, number);
    if (status == EMB_OK && visitor.visit) {
        /* After a failed sync, the kernel's cache can show records that never reached the disk. */
        (void)posix_fadvise(in.file.fd, (off_t)summary->synced_bytes, 0, POSIX_FADV_DONTNEED);
        status = read_frames(&in);
    }
    free(in.window);
    emb_file_close(&in.file);
    return status;
}

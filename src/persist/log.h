/* One log file: a header, then frames. It has no lock of its own. */
#ifndef EMB_PERSIST_LOG_H
#define EMB_PERSIST_LOG_H

#include "formats/file.h"
#include "persist/common.h"
#include "store/record.h"

#define EMB_LOG_MAGIC "EMBSTLOG"

typedef struct emb_log_header {
    char magic[8];
    uint64_t format;
    uint64_t number;
    uint64_t synced_bytes; /* at least this much of the file has been durable */
    uint64_t hash;         /* of the fields above */
} emb_log_header;

static inline uint64_t emb_log_header_hash(const emb_log_header *header)
{
    return XXH3_64bits(header, offsetof(emb_log_header, hash));
}

typedef enum emb_frame_kind {
    EMB_FRAME_WRITE = 1,  /* a record */
    EMB_FRAME_STEP = 2,   /* a record that counts once a commit follows it */
    EMB_FRAME_COMMIT = 3, /* empty */
    EMB_FRAME_SEAL = 4    /* empty, and the last: the next log takes over */
} emb_frame_kind;

typedef struct emb_frame_head {
    uint32_t hash; /* of the fields below, so that a damaged length is never taken for a cut */
    uint32_t kind;
    uint64_t payload_bytes;
    uint64_t payload_hash;
} emb_frame_head;

static inline uint32_t emb_frame_head_hash(const emb_frame_head *head)
{
    return (uint32_t)XXH3_64bits((const char *)head + sizeof head->hash,
                                 sizeof *head - sizeof head->hash);
}

/* --- Writing --- */

/* A frame that is ready to append. It borrows the record's parts, and must not be moved. */
typedef struct emb_frame {
    emb_frame_head head;
    emb_encoded payload;
} emb_frame;

/* `record` is NULL for an empty frame. */
void emb_frame_make(emb_frame *frame, emb_frame_kind kind, const emb_record *record);

typedef struct emb_log {
    emb_file file;
    uint64_t number;
    uint64_t bytes; /* that the kernel has */
    uint64_t reserved_bytes;
    uint64_t synced_bytes;
    bool torn; /* a write failed, so nothing more can follow */
    size_t held_bytes;
    char held[64 * EMB_KIB]; /* the frames that follow, waiting to share one write */
} emb_log;

/* Makes an empty log, durably, in place of any file at `path`. */
emb_status emb_log_create(const char *path, uint64_t number, emb_error *error);

/* Opens a log for appending after its first `bytes`, which it makes durable, and drops the rest. */
emb_status emb_log_open(emb_log *log, const char *path, uint64_t number, uint64_t bytes,
                        emb_error *error);

/* Hands a frame to the kernel, after those that are held; or, if it may, holds a small one too. A
 * record is refused, with the log intact, unless the disk has room for it and for a commit and a
 * seal after it. */
emb_status emb_log_append(emb_log *log, const emb_frame *frame, bool may_hold, emb_error *error);

/* Whether that would first reserve more of the disk, which can wait for the file system. */
bool emb_log_lacks_room(const emb_log *log, const emb_frame *frame);

/* Hands the held frames to the kernel. */
emb_status emb_log_flush(emb_log *log, emb_error *error);

/* Makes the first `bytes` durable. One thread may do this while another appends. */
emb_status emb_log_sync(emb_log *log, uint64_t bytes, emb_error *error);

/* Gives back the space that was reserved. */
void emb_log_close(emb_log *log);

/* --- Reading --- */

/* Gets each record that counts, in order. An error ends the reading. */
typedef struct emb_log_visitor {
    emb_status (*visit)(void *context, const emb_record *record, emb_error *error);
    void *context;
    emb_progress progress;
} emb_log_visitor;

typedef struct emb_log_summary {
    uint64_t file_bytes;
    uint64_t good_bytes; /* what lies after them was cut short by a crash */
    uint64_t synced_bytes;
    uint64_t records;
    bool sealed;
} emb_log_summary;

/* Takes any file. What a crash can leave at its end is no error; other damage is, and the message
 * gives the file and the offset. With no `visit`, reads the header alone. */
emb_status emb_log_read(const char *path, uint64_t number, emb_log_visitor visitor,
                        emb_log_summary *summary, emb_error *error);

#endif

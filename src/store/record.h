/* A write, with its decisions resolved. Applying the same records in the same order gives the same
 * bits, whether live, in recovery or on a replica. A record borrows its parts. */
#ifndef EMB_STORE_RECORD_H
#define EMB_STORE_RECORD_H

#include <sys/uio.h>

#include "base/scratch.h"

/* The numbers of kinds and parts are stored on disk and never change. */
typedef enum emb_record_kind {
    EMB_RECORD_CREATE = 1, /* NAME, OPTIONS */
    EMB_RECORD_ALTER = 2,  /* OPTIONS */
    EMB_RECORD_DROP = 3,
    EMB_RECORD_ADOPT =
        32, /* NAME, and an encoded outline as VALUES: a table to restore rows into */
    EMB_RECORD_SWAP =
        33, /* as NAME, the pairs of store/swap.h, each name with a NUL; of no table */
    EMB_RECORD_RENAME = 4, /* NAME; drops the table that had it */
    EMB_RECORD_TOUCH = 5,  /* IDS: those that are missing get their initial value */
    EMB_RECORD_SET = 6,    /* IDS, VALUES, perhaps STATE */
    EMB_RECORD_MERGE = 7,  /* IDS, VALUES, perhaps SCALE */
    EMB_RECORD_DELETE = 8, /* IDS */
    EMB_RECORD_PUSH =
        9, /* IDS, VALUES; perhaps SCALE, LR, STEP, and POOL with OFFSETS and WEIGHTS */
    EMB_RECORD_GROUP = 10, /* MEMBERS; of no table */
    EMB_RECORD_SWEEP = 11  /* removes rows that have expired, or are over MAXROWS */
} emb_record_kind;

typedef enum emb_part {
    EMB_PART_NAME = 0,
    EMB_PART_OPTIONS = 1,  /* text, as EMB.CREATE or EMB.ALTER takes it */
    EMB_PART_IDS = 2,      /* int64 */
    EMB_PART_VALUES = 3,   /* a row per id or bag, in the record's dtype */
    EMB_PART_STATE = 4,    /* the optimizer's state per id */
    EMB_PART_SCALE = 5,    /* one f64 */
    EMB_PART_ONCE = 6,     /* one emb_mark */
    EMB_PART_LR = 7,       /* one f64, in place of the table's */
    EMB_PART_STEP = 8,     /* one int64, in place of the table's next */
    EMB_PART_POOL = 9,     /* the mode's name */
    EMB_PART_OFFSETS = 10, /* an int64 per bag */
    EMB_PART_WEIGHTS = 11, /* an f32 per id */
    EMB_PART_MEMBERS = 12, /* writes to rows, each encoded after its size as a u64 */
    /* The store adds these three to a live write, and obeys them in a replayed one. */
    EMB_PART_TIME = 13,     /* one int64: the table's time in ns, if it keeps ages */
    EMB_PART_ADMITTED = 14, /* a byte for each distinct id of a push that had no row: 1 or 0 */
    EMB_PART_EVICTED = 15,  /* int64 ids */
    /* For rows from an image, which no limit refuses. Empty if the table keeps none. */
    EMB_PART_STAMPS = 16, /* an int64 per id */
    EMB_PART_WRITES = 17, /* an int64 per id */
    EMB_PART_RESULT = 18, /* 8 bytes: what a push and its resends give, in place of the step */
    EMB_PART_COUNT
} emb_part;

/* What makes a resend recognisable: `ONCE writer seq`, and what was sent with it. */
typedef struct emb_mark {
    uint64_t writer[2]; /* a hash of the name */
    int64_t seq;
    uint64_t payload; /* a hash of the rest of the record */
} emb_mark;

typedef struct emb_record {
    emb_record_kind kind;
    emb_dtype dtype;
    uint64_t table;                  /* its number, which no rename changes */
    emb_bytes parts[EMB_PART_COUNT]; /* `data` is NULL for a part that is absent */
    /* A group from emb_group_make has its MEMBERS in these pieces instead. */
    const struct iovec *pieces;
    size_t piece_count;
} emb_record;

enum { EMB_MAX_MEMBERS = 128 };

/* Copies a part of a fixed size. Leaves `out` alone if the record has no such part. */
emb_status emb_record_read(const emb_record *record, emb_part part, void *out, size_t bytes,
                           emb_error *error);

/* Call it when the record holds all that the writer sent. */
emb_mark emb_mark_make(emb_bytes writer, int64_t seq, const emb_record *record);

/* A record as bytes, ready for writev: a head, then its parts where they already lie. */
typedef struct emb_encoded {
    struct iovec pieces[2 + 2 * EMB_MAX_MEMBERS];
    size_t piece_count;
    size_t bytes;
    char head[16 + 8 * EMB_PART_COUNT];
} emb_encoded;

/* The head is: u64 table, u16 kind, u16 dtype, u32 mask of the parts present, and a u64 length for
 * each of those, in order. */
void emb_record_encode(const emb_record *record, emb_encoded *encoded);

/* Takes any bytes. The record then borrows from them; what the parts hold is checked when it is
 * applied. */
emb_status emb_record_decode(emb_bytes bytes, emb_record *record, emb_error *error);

/* The same for the pieces of an encoded record that is no group, wherever each lies. There is at
 * least one. */
emb_status emb_record_assemble(const emb_bytes *pieces, size_t count, emb_record *record,
                               emb_error *error);

/* Makes a group that is fit only to be encoded. It borrows the VALUES of its members, of which
 * there may be EMB_MAX_MEMBERS. */
emb_status emb_group_make(const emb_record *const *members, size_t count, emb_scratch *scratch,
                          emb_record *group, emb_error *error);

typedef emb_status emb_record_visitor(void *context, const emb_record *record, emb_error *error);

/* Visits each member of a group, which may be any bytes, or else the record itself. */
emb_status emb_record_each(const emb_record *record, emb_record_visitor *visit, void *context,
                           emb_error *error);

#endif

/* The limit of any log: appending each batch's ids and rows to a file, and syncing it. */
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "store.h"

/* The disk is set to work after each such piece, and the writer waits when it is far ahead. */
#define PIECE_BYTES (8 * (off_t)EMB_MIB)
#define MOST_AHEAD_BYTES (16 * PIECE_BYTES)

typedef struct disk {
    const bench_job *job;
    int file;
    off_t written_bytes, started_bytes;
} disk;

static void *open_disk(const bench_job *job)
{
    disk *self = bench_allocate(sizeof *self);
    self->job = job;
    if ((self->file = open(job->address, O_TMPFILE | O_WRONLY, 0600)) < 0)
        err(1, "cannot make a file in the folder %s", job->address);
    return self;
}

static void append(void *context, bench_batch batch)
{
    disk *self = context;
    struct iovec parts[] = {{batch.ids, batch.count * sizeof *batch.ids},
                            {batch.rows, batch.count * bench_row_bytes(self->job)}};
    ssize_t size_bytes = (ssize_t)(parts[0].iov_len + parts[1].iov_len);
    if (writev(self->file, parts, EMB_COUNT_OF(parts)) != size_bytes)
        err(1, "cannot append");
    self->written_bytes += size_bytes;
    for (; self->written_bytes - self->started_bytes >= PIECE_BYTES;
         self->started_bytes += PIECE_BYTES) {
        off_t old = self->started_bytes - MOST_AHEAD_BYTES;
        if (sync_file_range(self->file, self->started_bytes, PIECE_BYTES, SYNC_FILE_RANGE_WRITE) ||
            (old >= 0 &&
             sync_file_range(self->file, old, PIECE_BYTES, SYNC_FILE_RANGE_WAIT_BEFORE)))
            err(1, "sync_file_range");
    }
}

static void finish(void *context)
{
    const disk *self = context;
    if (fdatasync(self->file))
        err(1, "fdatasync");
}

const bench_store bench_disk = {
    .name = "disk",
    .summary = "limit: synced appends, in the folder that --address names",
    .hollow = true,
    .open = open_disk,
    .mset = append,
    .merge = append,
    .finish = finish,
};

/* The limit of any log: appending each batch's ids and rows to a preallocated file, and syncing. */
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "store.h"

/* The disk is set to work after each such piece. */
#define PIECE_BYTES (8 * (off_t)EMB_MIB)
/* Then the file is synced and starts afresh, which bounds the space and the page cache it takes. */
#define FILE_BYTES (64 * PIECE_BYTES)

typedef struct disk {
    const bench_job *job;
    int file;
    off_t written_bytes, started_bytes;
} disk;

static void start_afresh(disk *self)
{
    if (ftruncate(self->file, 0) || fallocate(self->file, 0, 0, FILE_BYTES))
        err(1, "cannot preallocate a file in %s", self->job->address);
    self->written_bytes = self->started_bytes = 0;
}

static void *open_disk(const bench_job *job)
{
    disk *self = bench_allocate(sizeof *self);
    self->job = job;
    if ((self->file = open(job->address, O_TMPFILE | O_WRONLY, 0600)) < 0)
        err(1, "cannot make a file in the folder '%s'", job->address);
    start_afresh(self);
    return self;
}

static void finish(void *context)
{
    const disk *self = context;
    if (fdatasync(self->file))
        err(1, "fdatasync");
}

static size_t append(void *context, bench_command command, bench_batch batch)
{
    if (command != BENCH_MSET && command != BENCH_MERGE)
        bench_unsupported();
    disk *self = context;
    struct iovec parts[] = {{batch.ids, batch.count * sizeof *batch.ids},
                            {batch.rows, batch.count * self->job->row_bytes}};
    ssize_t size_bytes = (ssize_t)(parts[0].iov_len + parts[1].iov_len);
    if (pwritev(self->file, parts, EMB_COUNT_OF(parts), self->written_bytes) != size_bytes)
        err(1, "cannot append");
    self->written_bytes += size_bytes;
    for (; self->written_bytes - self->started_bytes >= PIECE_BYTES;
         self->started_bytes += PIECE_BYTES)
        if (sync_file_range(self->file, self->started_bytes, PIECE_BYTES, SYNC_FILE_RANGE_WRITE))
            err(1, "sync_file_range");
    if (self->written_bytes >= FILE_BYTES) {
        finish(self);
        start_afresh(self);
    }
    return batch.count;
}

const bench_store bench_disk = {
    .name = "disk",
    .summary = "limit: synced appends, in the folder that --address names",
    .hollow = true,
    .open = open_disk,
    .run = append,
    .finish = finish,
};

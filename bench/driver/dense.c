/* The limit of any lookup: a prefetched gather by row number from an array on huge pages. */
#include <sys/mman.h>

#include "store.h"
#include "values.h"
#include "view/layout.h"

enum { LINE_BYTES = 64, LINES_AHEAD = 64 };

typedef struct dense {
    char *table;
    size_t row_bytes;
    size_t rows_ahead;
} dense;

static void *open_dense(const bench_job *job)
{
    dense *self = bench_allocate(sizeof *self);
    self->row_bytes = job->row_bytes;
    self->rows_ahead = EMB_MAX(LINES_AHEAD * LINE_BYTES / EMB_MAX(self->row_bytes, LINE_BYTES), 1);
    size_t size_bytes = emb_round_up(job->rows * self->row_bytes, EMB_HUGE_PAGE_BYTES);
    if (!(self->table = aligned_alloc(EMB_HUGE_PAGE_BYTES, size_bytes)))
        err(1, "cannot allocate %zu bytes", size_bytes);
    if (madvise(self->table, size_bytes, MADV_HUGEPAGE))
        warn("the dense gather runs without huge pages");
    for (int64_t id = 0; id < (int64_t)job->rows; id++)
        bench_make_rows(job, (bench_batch){&id, self->table + (size_t)id * self->row_bytes, 1}, 0);
    return self;
}

static size_t get(void *context, bench_command command, bench_batch batch)
{
    if (command != BENCH_GET)
        bench_unsupported();
    const dense self = *(const dense *)context;
    char *out = batch.rows;
    for (size_t i = 0; i < batch.count; i++, out += self.row_bytes) {
        const char *row = self.table + batch.ids[i] * self.row_bytes;
        size_t later = EMB_MIN(i + self.rows_ahead, batch.count - 1);
        const char *later_row = self.table + batch.ids[later] * self.row_bytes;
        size_t done = 0;
        for (; done + LINE_BYTES <= self.row_bytes; done += LINE_BYTES) {
            __builtin_prefetch(later_row + done);
            memcpy(out + done, row + done, LINE_BYTES);
        }
        if (done < self.row_bytes) {
            __builtin_prefetch(later_row + done);
            memcpy(out + done, row + done, self.row_bytes - done);
        }
    }
    return batch.count;
}

const bench_store bench_dense = {
    .name = "dense",
    .summary = "limit: a gather from an array in this process",
    .numbered = true,
    .open = open_dense,
    .run = get,
};

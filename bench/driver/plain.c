/* embstore through plain hiredis. */
#include "link.h"

typedef struct plain {
    const bench_job *job;
    bench_link *link;
} plain;

static void *open_plain(const bench_job *job)
{
    plain *self = bench_allocate(sizeof *self);
    self->job = job;
    self->link =
        bench_link_open(job->address, job->batch * sizeof(int64_t) + 8 * BENCH_FRAME_BYTES);
    return self;
}

static void get(void *context, bench_batch batch)
{
    const plain *self = context;
    bench_link_command(self->link, 4);
    bench_link_text(self->link, "EMB.GET");
    bench_link_text(self->link, BENCH_TABLE);
    bench_link_text(self->link, "BLOB");
    bench_link_word(self->link, batch.ids, batch.count * sizeof *batch.ids);
    bench_link_exchange(self->link, batch.rows, batch.count * bench_row_bytes(self->job),
                        &(uint32_t){0}, 1);
}

const bench_store bench_plain = {
    .name = "hiredis",
    .summary = "embstore through plain hiredis",
    .open = open_plain,
    .get = get,
};

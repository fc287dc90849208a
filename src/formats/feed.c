#include "formats/feed.h"

#include <inttypes.h>

emb_status emb_dim_check(uint64_t dim, emb_error *error)
{
    if (dim < 1 || dim > EMB_MAX_DIM)
        return emb_fail(error, EMB_ERR, "expected 1 to %d values in a row, got %" PRIu64,
                        EMB_MAX_DIM, dim);
    return EMB_OK;
}

emb_status emb_feed_begin(emb_feed *feed, emb_head head)
{
    emb_error *error = feed->job->error;
    feed->head = head;
    feed->row_bytes = emb_row_bytes(head.recipe.dtype, head.recipe.dim);
    feed->room = EMB_MAX(feed->room, emb_rows_per_piece(feed->row_bytes + sizeof *feed->ids));
    feed->ids = emb_scratch_take(&feed->memory, feed->room, sizeof *feed->ids, error);
    feed->values = emb_scratch_take(&feed->memory, feed->room, feed->row_bytes, error);
    return feed->ids && feed->values ? feed->sink->begin(feed->sink, &feed->head) : EMB_OOM;
}

emb_status emb_feed_flush(emb_feed *feed)
{
    emb_piece piece = {{feed->ids, feed->values}, feed->count};
    feed->count = 0;
    return piece.count ? feed->sink->rows(feed->sink, &piece) : EMB_OK;
}

emb_status emb_feed_all(emb_feed *feed, emb_feed_filler *fill, void *context)
{
    uint64_t rows = feed->head.rows;
    while (feed->total < rows) {
        feed->count = EMB_MIN(feed->room, rows - feed->total);
        EMB_TRY(fill(context, feed->total, feed->count, feed));
        feed->total += feed->count;
        EMB_TRY(emb_feed_flush(feed));
        EMB_TRY(emb_job_progress(feed->job, feed->total, rows));
    }
    return EMB_OK;
}

emb_status emb_feed_end(emb_feed *feed, emb_status status)
{
    if (status == EMB_OK)
        status = emb_feed_flush(feed);
    emb_scratch_release(&feed->memory);
    return status;
}

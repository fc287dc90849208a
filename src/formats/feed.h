/* Gathers a reader's rows into pieces for its sink. */
#ifndef EMB_FORMATS_FEED_H
#define EMB_FORMATS_FEED_H

#include "formats/format.h"

/* Start it as zeros, with `job` and `sink` set. */
typedef struct emb_feed {
    emb_job *job;
    emb_row_sink *sink;
    emb_head head; /* its dim is 0 until the feed has begun */
    size_t row_bytes;
    size_t room; /* in rows */
    int64_t *ids;
    char *values;
    size_t count; /* rows that wait */
    uint64_t total;
    emb_scratch memory; /* the reader may take from it too */
} emb_feed;

static inline emb_head emb_head_of(emb_dtype dtype, size_t dim, uint64_t rows)
{
    return (emb_head){.recipe = {.dtype = dtype, .dim = (uint32_t)dim}, .rows = rows};
}

/* Refuses a width that no table has. */
emb_status emb_dim_check(uint64_t dim, emb_error *error);

emb_status emb_feed_begin(emb_feed *feed, emb_head head);

/* Where the next row's values go. */
static inline char *emb_feed_row(const emb_feed *feed)
{
    return feed->values + feed->count * feed->row_bytes;
}

emb_status emb_feed_flush(emb_feed *feed);

/* Takes the row that was just written. */
static inline emb_status emb_feed_add(emb_feed *feed, int64_t id)
{
    feed->ids[feed->count++] = id;
    feed->total++;
    return feed->count == feed->room ? emb_feed_flush(feed) : EMB_OK;
}

/* Fills `ids` and `values` with `count` rows from `first` on. */
typedef emb_status emb_feed_filler(void *context, uint64_t first, size_t count, emb_feed *feed);

/* Feeds all the rows of a source that knows their number, and reports the progress. */
emb_status emb_feed_all(emb_feed *feed, emb_feed_filler *fill, void *context);

/* Hands over what waits if `status` is EMB_OK, and frees the feed in any case. */
emb_status emb_feed_end(emb_feed *feed, emb_status status);

#endif

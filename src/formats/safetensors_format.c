/* A table as the tensors "ids" and "values", or as any tensor of two axes. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/feed.h"
#include "formats/safetensors.h"
#include "formats/writer.h"

typedef struct source {
    emb_safetensors file;
    emb_safetensors_rows tensors;
} source;

/* The values in one of our own files keep their initializer and seed. */
static emb_status read_head(const source *from, emb_head *head, emb_error *error)
{
    const emb_safetensor *values = from->tensors.values;
    *head = emb_head_of(values->dtype, values->dim, values->count);
    const char *options = emb_safetensors_metadata(&from->file, "options");
    if (!options || !emb_safetensors_metadata(&from->file, EMB_SAFETENSORS_FORMAT_KEY) ||
        strcmp(values->name, "values") != 0)
        return EMB_OK;
    emb_spec saved;
    EMB_TRY(emb_spec_parse(emb_bytes_of(""), emb_bytes_of(options), &saved, error));
    if (saved.recipe.dtype != values->dtype || saved.recipe.dim != values->dim)
        return emb_fail(error, EMB_ERR,
                        "its metadata says %" PRIu32 " values of %s a row, but it holds %zu of %s; "
                        "if it is part of a snapshot, import the folder or use load-snapshot",
                        saved.recipe.dim, emb_dtypes[saved.recipe.dtype].name, values->dim,
                        emb_dtypes[values->dtype].name);
    head->recipe = saved.recipe;
    head->has_seed = true;
    return EMB_OK;
}

static emb_status fill(void *context, uint64_t first, size_t count, emb_feed *feed)
{
    const source *from = context;
    return emb_safetensors_read_rows(&from->file, from->tensors, first, count, feed->ids,
                                     feed->values, feed->job->error);
}

static emb_status feed_rows(source *from, emb_feed *feed)
{
    emb_job *job = feed->job;
    emb_head head;
    EMB_TRY(
        emb_safetensors_pick(&from->file, job->hints[EMB_HINT_TENSOR], &from->tensors, job->error));
    if (read_head(from, &head, job->error) != EMB_OK)
        return emb_error_prefix(job->error, "%s", job->path);
    EMB_TRY(emb_feed_begin(feed, head));
    return emb_feed_all(feed, fill, from);
}

static emb_status read_file(emb_job *job, emb_row_sink *sink)
{
    source from;
    EMB_TRY(emb_safetensors_open(&from.file, job->path, job->error));
    emb_feed feed = {.job = job, .sink = sink};
    emb_status status = emb_feed_end(&feed, feed_rows(&from, &feed));
    emb_safetensors_close(&from.file);
    return status;
}

enum { TENSOR_COUNT = EMB_COLUMN_VALUES + 1 };

static emb_status begin(emb_writer *writer)
{
    const emb_head *head = &writer->head;
    emb_error *error = writer->job->error;
    emb_safetensor *tensors = writer->state;
    tensors[EMB_COLUMN_IDS] =
        (emb_safetensor){.name = "ids", .dtype = EMB_I64, .axes = 1, .count = head->rows};
    tensors[EMB_COLUMN_VALUES] = (emb_safetensor){.name = "values",
                                                  .dtype = head->recipe.dtype,
                                                  .axes = 2,
                                                  .count = head->rows,
                                                  .dim = head->recipe.dim};
    EMB_TRY(emb_writer_open(writer));
    json_t *metadata = json_pack("{s:s, s:s}", EMB_SAFETENSORS_FORMAT_KEY, "1", "options",
                                 emb_head_options(head, head->recipe.dtype).text);
    emb_bytes header = {0};
    emb_status status = emb_safetensors_plan(tensors, TENSOR_COUNT, metadata, &header, error);
    if (status == EMB_OK)
        status = emb_file_write(&writer->out.file, 0, header, error);
    json_decref(metadata);
    free((void *)header.data);
    return status;
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    const emb_safetensor *tensors = writer->state;
    for (size_t i = 0; i < TENSOR_COUNT; i++) {
        size_t row_bytes = emb_safetensor_row_bytes(&tensors[i]);
        EMB_TRY(emb_file_write(&writer->out.file, tensors[i].offset + writer->written * row_bytes,
                               (emb_bytes){piece->columns[i], piece->count * row_bytes},
                               writer->job->error));
    }
    return EMB_OK;
}

static const emb_writer_ops writing = {.dtypes = EMB_PLAIN_DTYPES,
                                       .numbers_rows = true,
                                       .state_bytes = TENSOR_COUNT * sizeof(emb_safetensor),
                                       .begin = begin,
                                       .rows = write_rows};

const emb_format emb_format_safetensors = {
    .name = "safetensors",
    .summary = "a tensor of two axes, and perhaps one called ids",
    .patterns = "*.safetensors",
    .read_hints = EMB_HINT(TENSOR),
    .read = read_file,
    .write = &writing,
};

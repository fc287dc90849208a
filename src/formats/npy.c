/* NumPy's .npy: a magic string, a version, the header's length, a Python dict, then the values. */
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "formats/feed.h"
#include "formats/writer.h"

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    MAX_HEADER_BYTES = 10000, /* NumPy's own limit */
    ALIGN_BYTES = 64,
    /* In Fortran order a piece takes a read for each column, so it had better be long. */
    FORTRAN_PIECE_BYTES = 8 << 20
};

/* The kinds of value, as the header has them; the size follows. */
static const char kinds[EMB_DTYPE_COUNT] = {
    [EMB_F16] = 'f', [EMB_F32] = 'f', [EMB_F64] = 'f', [EMB_I8] = 'i',  [EMB_I16] = 'i',
    [EMB_I32] = 'i', [EMB_I64] = 'i', [EMB_U8] = 'u',  [EMB_BOOL] = 'b'};

typedef struct array {
    emb_file file;
    char kind;
    size_t value_bytes;
    bool is_swapped, is_fortran;
    size_t axes;
    uint64_t rows, dim;
    uint64_t offset;
} array;

static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static emb_status parse_type(array *in, const char *at, emb_error *error)
{
    if (!*at || !strchr("<>|=", at[0]) || !at[1] || !strchr("fiub", at[1]) || !at[2] ||
        !strchr("1248", at[2]) || (at[3] != '\'' && at[3] != '"'))
        return emb_fail(error, EMB_ERR, "expected an array of plain numbers, got the dtype %s",
                        EMB_QUOTE(((emb_bytes){at, strcspn(at, "'\"")})));
    in->is_swapped = at[0] == '>';
    in->kind = at[1];
    in->value_bytes = (size_t)(at[2] - '0');
    return EMB_OK;
}

static emb_status parse_shape(array *in, const char *at, emb_error *error)
{
    uint64_t bytes = in->value_bytes;
    bool fits = *at == '(';
    in->dim = 1;
    for (at += fits; fits && isdigit((unsigned char)*at); in->axes++) {
        char *end;
        uint64_t length = strtoull(at, &end, 10);
        fits = !__builtin_mul_overflow(bytes, length, &bytes) && bytes < INT64_MAX;
        *(in->axes ? &in->dim : &in->rows) = length;
        at = end + strspn(end, "L, ");
    }
    if (!fits || *at != ')')
        return emb_fail(error, EMB_ERR, "its header has no shape, or an impossible one");
    if (in->offset + bytes != in->file.bytes)
        return emb_fail(error, EMB_ERR,
                        "%s: its header describes %" PRIu64 " bytes, but it has %" PRIu64,
                        in->offset + bytes > in->file.bytes ? "truncated" : "too long",
                        in->offset + bytes, in->file.bytes);
    return EMB_OK;
}

static emb_status parse_header(array *in, char *start, size_t size, emb_error *error)
{
    if (size < MAGIC_BYTES + 6 || memcmp(start, MAGIC, MAGIC_BYTES) != 0)
        return emb_fail(error, EMB_ERR, "offset 0: expected the start of a .npy file, got %s",
                        strncmp(start, "PK", 2) == 0
                            ? "a zip archive, such as .npz; unpack it"
                            : EMB_QUOTE(((emb_bytes){start, EMB_MIN(size, MAGIC_BYTES)})));
    int version = (unsigned char)start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return emb_fail(error, EMB_ERR, "expected .npy version 1 to 3, got %d", version);
    size_t length_bytes = version == 1 ? 2 : 4;
    uint32_t length = 0;
    memcpy(&length, start + MAGIC_BYTES + 2, length_bytes);
    in->offset = MAGIC_BYTES + 2 + length_bytes + length;
    if (in->offset > size)
        return emb_fail(error, EMB_ERR, "its header of %" PRIu32 " bytes is %s", length,
                        size < in->file.bytes ? "too long" : "truncated");
    start[in->offset] = '\0';
    const char *header = start + in->offset - length;
    const char *order = value_of(header, "fortran_order");
    in->is_fortran = strncmp(order, "True", 4) == 0;
    if (!in->is_fortran && strncmp(order, "False", 5) != 0)
        return emb_fail(error, EMB_ERR, "its header does not give fortran_order");
    EMB_TRY(parse_type(in, value_of(header, "descr"), error));
    return parse_shape(in, value_of(header, "shape"), error);
}

static emb_status open_array(array *in, const char *path, emb_error *error)
{
    char start[MAX_HEADER_BYTES + 1] = "";
    EMB_TRY(emb_file_open(&in->file, path, O_RDONLY, error));
    size_t size = EMB_MIN(in->file.bytes, MAX_HEADER_BYTES);
    EMB_TRY(emb_file_read(&in->file, 0, start, size, error));
    return parse_header(in, start, size, error) == EMB_OK ? EMB_OK
                                                          : emb_error_prefix(error, "%s", path);
}

/* Reads values as they follow each other in the file, and makes them little-endian. */
static emb_status read_run(const array *in, uint64_t first, size_t count, void *out,
                           emb_error *error)
{
    size_t size = in->value_bytes;
    EMB_TRY(emb_file_read(&in->file, in->offset + first * size, out, count * size, error));
    for (size_t i = 0; in->is_swapped && i < count; i++) {
        if (size == 2)
            ((uint16_t *)out)[i] = __builtin_bswap16(((uint16_t *)out)[i]);
        else if (size == 4)
            ((uint32_t *)out)[i] = __builtin_bswap32(((uint32_t *)out)[i]);
        else if (size == 8)
            ((uint64_t *)out)[i] = __builtin_bswap64(((uint64_t *)out)[i]);
    }
    return EMB_OK;
}

typedef struct source {
    array values, ids;
    char *column; /* room for one column of a piece */
} source;

static emb_status fill_ids(const source *from, uint64_t first, size_t count, emb_feed *feed)
{
    const array *ids = &from->ids;
    if (!ids->file.path) {
        for (size_t i = 0; i < count; i++)
            feed->ids[i] = (int64_t)(first + i);
        return EMB_OK;
    }
    if (ids->value_bytes == sizeof(int64_t))
        return read_run(ids, first, count, feed->ids, feed->job->error);
    EMB_TRY(read_run(ids, first, count, from->column, feed->job->error));
    uint64_t sign = ids->kind == 'i' ? UINT64_C(1) << (8 * ids->value_bytes - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, from->column + i * ids->value_bytes, ids->value_bytes);
        feed->ids[i] = (int64_t)((bits ^ sign) - sign);
    }
    return EMB_OK;
}

static emb_status fill(void *context, uint64_t first, size_t count, emb_feed *feed)
{
    const source *from = context;
    const array *in = &from->values;
    size_t size = in->value_bytes;
    EMB_TRY(fill_ids(from, first, count, feed));
    if (!in->is_fortran)
        return read_run(in, first * in->dim, count * in->dim, feed->values, feed->job->error);
    for (size_t column = 0; column < in->dim; column++) {
        EMB_TRY(read_run(in, column * in->rows + first, count, from->column, feed->job->error));
        for (size_t i = 0; i < count; i++)
            memcpy(feed->values + i * feed->row_bytes + column * size, from->column + i * size,
                   size);
    }
    return EMB_OK;
}

static emb_status find_dtype(const array *in, emb_dtype *dtype, emb_error *error)
{
    if (in->axes != 2)
        return emb_fail(error, EMB_ERR, "expected 2 axes, got %zu", in->axes);
    for (*dtype = 0; *dtype < EMB_Q8; ++*dtype)
        if (kinds[*dtype] == in->kind && emb_dtypes[*dtype].value_bytes == in->value_bytes)
            return emb_dim_check(in->dim, error);
    return emb_fail(error, EMB_ERR, "a table cannot hold its dtype, '%c%zu'", in->kind,
                    in->value_bytes);
}

static emb_status open_ids(array *ids, const char *path, uint64_t rows, emb_error *error)
{
    EMB_TRY(open_array(ids, path, error));
    if (ids->kind != 'i' && ids->kind != 'u')
        return emb_fail(error, EMB_ERR, "%s: expected integers as ids, got the dtype '%c%zu'", path,
                        ids->kind, ids->value_bytes);
    if (ids->axes < 1 || ids->axes > 2 || ids->dim != 1 || ids->rows != rows)
        return emb_fail(error, EMB_ERR,
                        "%s: expected one id for each of %" PRIu64 " rows, got %" PRIu64
                        " by %" PRIu64,
                        path, rows, ids->rows, ids->dim);
    return EMB_OK;
}

static emb_status feed_rows(source *from, emb_feed *feed)
{
    emb_job *job = feed->job;
    const array *in = &from->values;
    emb_dtype dtype;
    EMB_TRY(open_array(&from->values, job->path, job->error));
    if (find_dtype(in, &dtype, job->error) != EMB_OK)
        return emb_error_prefix(job->error, "%s", job->path);
    if (job->hints[EMB_HINT_IDS])
        EMB_TRY(open_ids(&from->ids, job->hints[EMB_HINT_IDS], in->rows, job->error));
    if (in->is_fortran)
        feed->room = FORTRAN_PIECE_BYTES / (emb_row_bytes(dtype, in->dim) + 2 * sizeof(int64_t));
    EMB_TRY(emb_feed_begin(feed, emb_head_of(dtype, in->dim, in->rows)));
    from->column = emb_scratch_take(&feed->memory, feed->room, sizeof(int64_t), job->error);
    return from->column ? emb_feed_all(feed, fill, from) : EMB_OOM;
}

static emb_status read_file(emb_job *job, emb_row_sink *sink)
{
    source from = {0};
    emb_feed feed = {.job = job, .sink = sink};
    emb_status status = emb_feed_end(&feed, feed_rows(&from, &feed));
    emb_file_close(&from.values.file);
    emb_file_close(&from.ids.file);
    return status;
}

/* A `dim` of 0 gives one axis. */
static emb_status start_array(emb_outfile *out, const char *path, emb_dtype dtype, uint64_t rows,
                              uint32_t dim, emb_error *error)
{
    enum { BEFORE_DICT = MAGIC_BYTES + 4, TOTAL = 2 * ALIGN_BYTES };
    char header[TOTAL + 1] = MAGIC "\x01\x00";
    char dict[TOTAL - BEFORE_DICT];
    header[BEFORE_DICT - 2] = TOTAL - BEFORE_DICT;
    unsigned size = emb_dtypes[dtype].value_bytes;
    (void)snprintf(dict, sizeof dict,
                   "{'descr': '%c%c%u', 'fortran_order': False, 'shape': (%" PRIu64 ", %.0" PRIu32
                   "), }",
                   size > 1 ? '<' : '|', kinds[dtype], size, rows, dim);
    (void)snprintf(header + BEFORE_DICT, sizeof dict + 1, "%-*s\n", (int)sizeof dict - 1, dict);
    EMB_TRY(emb_outfile_open(out, path, error));
    return emb_outfile_put(out, (emb_bytes){header, TOTAL}, error);
}

static emb_status begin(emb_writer *writer)
{
    emb_job *job = writer->job;
    const emb_head *head = &writer->head;
    const char *ids = job->hints[EMB_HINT_IDS];
    if (!ids && !writer->is_dense)
        return emb_fail(job->error, EMB_ERR,
                        "the ids are not the row numbers, 0 to %" PRIu64
                        ", and would be lost; add --ids FILE.npy",
                        head->rows - 1);
    if (ids)
        EMB_TRY(start_array(&writer->side, ids, EMB_I64, head->rows, 0, job->error));
    return start_array(&writer->out, job->path, head->recipe.dtype, head->rows, head->recipe.dim,
                       job->error);
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    emb_bytes ids = {piece->columns[EMB_COLUMN_IDS], piece->count * sizeof(int64_t)};
    if (writer->side.stream)
        EMB_TRY(emb_outfile_put(&writer->side, ids, writer->job->error));
    return emb_writer_put(
        writer, (emb_bytes){piece->columns[EMB_COLUMN_VALUES], piece->count * writer->row_bytes});
}

static const emb_writer_ops writing = {.dtypes = EMB_PLAIN_DTYPES & ~EMB_DTYPE(BF16),
                                       .numbers_rows = true,
                                       .begin = begin,
                                       .rows = write_rows};

const emb_format emb_format_npy = {
    .name = "npy",
    .summary = "a NumPy array of two axes",
    .patterns = "*.npy",
    .read_hints = EMB_HINT(IDS),
    .write_hints = EMB_HINT(IDS),
    .read = read_file,
    .write = &writing,
};

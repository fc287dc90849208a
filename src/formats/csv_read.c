/* Turns a CSV file's records into rows. */
#include <ctype.h>
#include <inttypes.h>

#include "formats/csv_layout.h"
#include "formats/feed.h"
#include "tensor/literal.h"

enum { POINT, COMMA };

static const char marks[] = {[POINT] = '.', [COMMA] = ','};

/* What the cells have shown of one decimal mark. */
typedef struct sighting {
    uint64_t line; /* of the first; 0 for none */
    emb_quoted cell;
    bool is_sure; /* some cell could not have had it between thousands */
} sighting;

typedef struct reader {
    emb_csv csv;
    emb_csv_layout layout;
    emb_feed feed;
    bool has_vectors; /* the values are written [like, this] */
    int decimal;      /* as the user said, or -1 */
    sighting seen[2];
} reader;

/* Like 1,234 but not 0,123 or 1,23. */
static bool may_group_thousands(emb_bytes cell, const char *mark)
{
    emb_bytes before = {cell.data, (size_t)(mark - cell.data)};
    emb_bytes after = {mark + 1, cell.size - before.size - 1};
    size_t sign = cell.data[0] == '-' || cell.data[0] == '+';
    return after.size == 3 && emb_is_integer(after) && emb_is_integer(before) &&
           before.size - sign <= 3 && cell.data[sign] != '0';
}

/* Turns a decimal comma into a point. An error says nothing of the place. */
static emb_status settle_mark(reader *self, emb_bytes cell)
{
    char *mark = NULL;
    for (char *at = (char *)cell.data; at < cell.data + cell.size; at++) {
        if ((*at == '.' || *at == ',') && mark)
            return emb_fail(self->feed.job->error, EMB_ERR,
                            "expected a number with no thousands separator, got %s",
                            EMB_QUOTE(cell));
        mark = *at == '.' || *at == ',' ? at : mark;
    }
    if (!mark)
        return EMB_OK;
    int kind = *mark == ',' ? COMMA : POINT;
    sighting *seen = &self->seen[kind];
    if (self->decimal == !kind || self->seen[!kind].line)
        return emb_fail(self->feed.job->error, EMB_ERR, "expected a decimal %s, as %s, got %s",
                        kind == COMMA ? "point" : "comma",
                        self->decimal < 0 ? "earlier values have" : "--decimal says",
                        EMB_QUOTE(cell));
    if (!seen->line)
        *seen = (sighting){self->csv.line, emb_quote(cell), false};
    seen->is_sure = seen->is_sure || !may_group_thousands(cell, mark);
    *mark = '.';
    return EMB_OK;
}

/* Semicolons go with decimal commas and other delimiters with points. The other mark counts only if
 * some value showed that it is no thousands separator. */
static emb_status check_marks(reader *self)
{
    int odd = self->csv.delimiter == ';' ? POINT : COMMA;
    const sighting *seen = &self->seen[odd];
    if (self->decimal >= 0 || !seen->line || seen->is_sure)
        return EMB_OK;
    self->csv.line = seen->line;
    return emb_csv_fail(&self->csv,
                        "the '%c' in %s could mark a fraction or thousands; for a fraction, add "
                        "--decimal %s",
                        marks[odd], seen->cell.text, odd == COMMA ? "comma" : "point");
}

/* Takes the id out of the record, and leaves only the values in `cells`. */
static emb_status take_id(reader *self, int64_t *id, emb_bytes **cells, size_t *count)
{
    emb_csv *csv = &self->csv;
    size_t column = self->layout.id_column;
    size_t first = self->layout.first_column;
    emb_bytes cell = column < csv->count ? csv->cells[column] : emb_bytes_of("");
    if (emb_id_parse(cell, id, csv->in.job->error) != EMB_OK)
        return emb_csv_fail(csv, "expected an id (a 64-bit integer), got %s%s", EMB_QUOTE(cell),
                            cell.size && emb_looks_like_numbers(cell) && !emb_is_integer(cell)
                                ? "; digits may have been lost, so save the ids as integers or text"
                                : "");
    if (column >= first) {
        memmove(csv->cells + first + 1, csv->cells + first, (column - first) * sizeof cell);
        first++;
    }
    first = EMB_MIN(first, csv->count);
    *cells = csv->cells + first;
    *count = csv->count - first;
    return EMB_OK;
}

static size_t count_values(emb_bytes vector)
{
    size_t count = 0;
    bool within = false;
    for (size_t i = 0; i < vector.size; i++) {
        bool is_part = !isspace((unsigned char)vector.data[i]) && !strchr("[],", vector.data[i]);
        count += is_part && !within;
        within = is_part;
    }
    return count;
}

/* An unquoted [1,2,3] has been cut at its commas, and has a value in each cell. */
static emb_status strip_brackets(reader *self, emb_bytes *cells, size_t count)
{
    emb_bytes *last = &cells[count ? count - 1 : 0];
    if (!count || !cells->size || cells->data[0] != '[' || last->data[last->size - 1] != ']')
        return emb_csv_fail(&self->csv, "expected the values between '[' and ']'");
    if (count == 1)
        return EMB_OK;
    *cells = emb_trim((emb_bytes){cells->data + 1, cells->size - 1});
    *last = emb_trim((emb_bytes){last->data, last->size - 1});
    return EMB_OK;
}

static emb_status begin(reader *self, const emb_bytes *cells, size_t count)
{
    emb_csv *csv = &self->csv;
    size_t header_cells = self->layout.header_cells;
    size_t row_cells = self->has_vectors ? csv->count - count + 1 : csv->count;
    if (header_cells && header_cells != row_cells)
        return emb_csv_fail(csv,
                            "expected %zu cells, as the header has, got %zu; if the line above is "
                            "a title, leave it out with --skip",
                            header_cells, row_cells);
    size_t dim = self->has_vectors && count == 1 ? count_values(*cells) : count;
    if (emb_dim_check(dim, csv->in.job->error) != EMB_OK)
        return emb_input_blame(&csv->in, csv->line);
    return emb_feed_begin(&self->feed, emb_head_of(csv->in.job->text_dtype, dim, EMB_UNKNOWN_ROWS));
}

/* An error says nothing of the line. */
static emb_status parse_values(reader *self, const emb_bytes *cells, size_t count)
{
    const emb_row_recipe *recipe = &self->feed.head.recipe;
    emb_error *error = self->feed.job->error;
    char *out = emb_feed_row(&self->feed);
    if (self->has_vectors && count == 1)
        return emb_vector_parse(*cells, recipe->dtype, recipe->dim, out, error);
    if (count != recipe->dim)
        return emb_fail(error, EMB_ERR, "expected %" PRIu32 " values, got %zu", recipe->dim, count);
    for (size_t i = 0; i < count; i++, out += emb_dtypes[recipe->dtype].value_bytes) {
        EMB_TRY(settle_mark(self, cells[i]));
        if (emb_vector_parse(cells[i], recipe->dtype, 1, out, error) != EMB_OK)
            return emb_fail(error, EMB_ERR, "value %zu: expected %s, got %s", i + 1,
                            emb_dtype_describe(recipe->dtype).text, EMB_QUOTE(cells[i]));
    }
    return EMB_OK;
}

static emb_status read_row(reader *self)
{
    emb_csv *csv = &self->csv;
    int64_t id;
    emb_bytes *cells;
    size_t count;
    EMB_TRY(take_id(self, &id, &cells, &count));
    if (!self->feed.total)
        self->has_vectors = count && cells->size && cells->data[0] == '[';
    if (self->has_vectors)
        EMB_TRY(strip_brackets(self, cells, count));
    if (!self->feed.total)
        EMB_TRY(begin(self, cells, count));
    if (parse_values(self, cells, count) != EMB_OK)
        return emb_input_blame(&csv->in, csv->line);
    if (self->layout.may_be_labels && self->feed.total == 1 &&
        (self->seen[POINT].line || self->seen[COMMA].line))
        return emb_csv_fail(csv, "the line above, which counts from 0, could be a row or the "
                                 "names of the columns; choose with --header no or --header yes");
    if (csv->in.unended && !self->has_vectors)
        emb_job_note(self->feed.job,
                     "%s: line %" PRIu64 " has no line end; if the file was truncated, its last "
                     "value, %s, is wrong",
                     csv->in.name, csv->line, EMB_QUOTE(cells[count - 1]));
    return emb_feed_add(&self->feed, id);
}

static emb_status read_rows(reader *self, emb_job *job)
{
    emb_csv *csv = &self->csv;
    EMB_TRY(emb_csv_open(csv, job));
    EMB_TRY(emb_job_choice(job, EMB_HINT_DECIMAL, "point", "comma", &self->decimal));
    EMB_TRY(emb_csv_find_layout(csv, &self->layout));
    if (!csv->count)
        return emb_fail(job->error, EMB_ERR,
                        "%s: expected rows of an id and values, with commas, semicolons or tabs "
                        "between, got none",
                        csv->in.name);
    while (csv->count) {
        EMB_TRY(read_row(self));
        EMB_TRY(emb_csv_next(csv));
    }
    return check_marks(self);
}

emb_status emb_csv_read(emb_job *job, emb_row_sink *sink)
{
    reader self = {.feed = {.job = job, .sink = sink}, .decimal = -1};
    emb_status status = emb_feed_end(&self.feed, read_rows(&self, job));
    emb_csv_close(&self.csv);
    return status;
}

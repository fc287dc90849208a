#include <inttypes.h>

#include "formats/feed.h"
#include "formats/input.h"
#include "formats/word2vec.h"
#include "tensor/literal.h"

enum { MAX_WORD_BYTES = 4096, MAX_TITLE_LINES = 16 };

typedef struct reader {
    emb_input in;
    emb_feed feed;
    int64_t dim_hint;
    uint64_t promised; /* by the count line, or EMB_UNKNOWN_ROWS */
} reader;

/* Takes the last field off a trimmed line. */
static emb_bytes pop_field(emb_bytes *line)
{
    size_t start = line->size;
    while (start && !emb_is_blank(line->data[start - 1]))
        start--;
    emb_bytes field = {line->data + start, line->size - start};
    *line = emb_trim((emb_bytes){line->data, start});
    return field;
}

/* Takes up to `most` numbers off the end, and leaves at least one field as the word. */
static size_t pop_numbers(emb_bytes *line, size_t most)
{
    size_t count = 0;
    for (emb_bytes rest = *line; count < most && emb_is_number(pop_field(&rest)) && rest.size;
         count++)
        *line = rest;
    return count;
}

static bool is_count_line(emb_bytes line, int64_t *count, int64_t *dim)
{
    emb_error ignored;
    return emb_integer_parse(pop_field(&line), 0, INT64_MAX, dim, &ignored) == EMB_OK &&
           emb_integer_parse(line, 0, INT64_MAX, count, &ignored) == EMB_OK;
}

static emb_status begin(reader *self, emb_dtype dtype, uint64_t dim)
{
    if (emb_dim_check(dim, self->in.job->error) != EMB_OK)
        return emb_input_blame(&self->in, self->in.line);
    if (self->dim_hint && (uint64_t)self->dim_hint != dim)
        return emb_input_fail(&self->in, "--dim is %" PRId64 ", but the count line says %" PRIu64,
                              self->dim_hint, dim);
    /* The count is not passed on: until the rows have come, it is only a claim. */
    return emb_feed_begin(&self->feed, emb_head_of(dtype, dim, EMB_UNKNOWN_ROWS));
}

/* An error says nothing of the place. */
static emb_status find_id(reader *self, emb_bytes word, int64_t *id)
{
    emb_job *job = self->in.job;
    *id = (int64_t)self->feed.total;
    if (self->feed.total == self->promised)
        return emb_fail(job->error, EMB_ERR,
                        "the count line says %" PRIu64 " rows, but more follow", self->promised);
    return job->hints[EMB_HINT_WORD_IDS] ? emb_id_parse(word, id, job->error) : EMB_OK;
}

static emb_status add_row(reader *self, emb_bytes word, int64_t id)
{
    emb_job *job = self->in.job;
    if (job->words) {
        EMB_TRY(emb_outfile_put(job->words, word, job->error));
        EMB_TRY(emb_outfile_put(job->words, emb_bytes_of("\n"), job->error));
    }
    return emb_feed_add(&self->feed, id);
}

static emb_status parse_values(reader *self, emb_bytes line, size_t word_bytes)
{
    const emb_row_recipe *recipe = &self->feed.head.recipe;
    emb_bytes values = {line.data + word_bytes, line.size - word_bytes};
    if (memchr(values.data, ',', values.size))
        return emb_fail(self->in.job->error, EMB_ERR,
                        "expected values with spaces between and decimal points, got a comma");
    return emb_vector_parse(values, recipe->dtype, recipe->dim, emb_feed_row(&self->feed),
                            self->in.job->error);
}

/* A word may have spaces in it, so the values are the last fields. Few words do, so the first
 * space is tried first. */
static emb_status split_row(reader *self, emb_bytes line, emb_bytes *word)
{
    size_t dim = self->feed.head.recipe.dim;
    *word = (emb_bytes){line.data, 0};
    while (word->size < line.size && !emb_is_blank(line.data[word->size]))
        word->size++;
    if (parse_values(self, line, word->size) == EMB_OK)
        return EMB_OK;
    *word = line;
    if (pop_numbers(word, dim) < dim)
        return EMB_ERR;
    emb_bytes shorter = *word;
    size_t extra = pop_numbers(&shorter, SIZE_MAX);
    if (extra && !self->dim_hint)
        return emb_fail(self->in.job->error, EMB_ERR,
                        "expected %zu values, got %zu; if the word is %s, say so with --dim %zu",
                        dim, dim + extra, EMB_QUOTE(*word), dim);
    return parse_values(self, line, word->size);
}

static emb_status next_line(reader *self, emb_bytes *line)
{
    emb_bytes whole;
    do {
        EMB_TRY(emb_input_line(&self->in, &whole));
        *line = emb_trim(whole);
    } while (line->data && !line->size);
    if (line->data && self->in.unended && !emb_is_blank(whole.data[whole.size - 1]))
        return emb_input_fail(&self->in, "truncated: the file ends within this line; if its last "
                                         "value is whole, add a line end");
    return EMB_OK;
}

static bool ends_in_number(emb_bytes line)
{
    return emb_looks_like_numbers(pop_field(&line));
}

/* Leaves the first row in `line`. A title is skipped only above a count line: without one, it might
 * be a damaged row, and every id would be off by one. */
static emb_status read_top(reader *self, emb_bytes *line)
{
    emb_job *job = self->in.job;
    int has_header = -1;
    int64_t skip = 0;
    int64_t count;
    int64_t dim = self->dim_hint;
    EMB_TRY(emb_job_choice(job, EMB_HINT_HEADER, "no", "yes", &has_header));
    EMB_TRY(emb_job_integer(job, EMB_HINT_SKIP, 0, INT64_MAX, &skip));
    do
        EMB_TRY(next_line(self, line));
    while (line->data && self->in.line <= (uint64_t)skip);
    if (!line->data)
        return emb_fail(job->error, EMB_ERR, "%s: expected rows, got none", self->in.name);
    uint64_t top = self->in.line;
    emb_bytes word = *line;
    emb_quoted shown = emb_quote(*line);
    size_t numbers = pop_numbers(&word, SIZE_MAX);
    while (!numbers && line->data && !ends_in_number(*line) &&
           self->in.line < top + MAX_TITLE_LINES)
        EMB_TRY(next_line(self, line));
    if (has_header && line->data && is_count_line(*line, &count, &dim)) {
        self->promised = (uint64_t)count;
        EMB_TRY(begin(self, job->text_dtype, (uint64_t)dim));
        return next_line(self, line);
    }
    if (has_header == 1 || !numbers) {
        emb_error_set(job->error, EMB_ERR, "expected a count line%s, got %s",
                      has_header == 1 ? "" : " or a word and its values", shown.text);
        return emb_input_blame(&self->in, top);
    }
    return begin(self, job->text_dtype, self->dim_hint ? (uint64_t)self->dim_hint : numbers);
}

static emb_status read_lines(reader *self)
{
    emb_bytes line;
    EMB_TRY(read_top(self, &line));
    while (line.data) {
        emb_bytes word;
        int64_t id;
        if (split_row(self, line, &word) != EMB_OK || find_id(self, word, &id) != EMB_OK)
            return emb_input_blame(&self->in, self->in.line);
        EMB_TRY(add_row(self, word, id));
        EMB_TRY(next_line(self, &line));
    }
    if (self->promised != EMB_UNKNOWN_ROWS && self->feed.total != self->promised)
        return emb_input_fail(&self->in,
                              "truncated: the count line says %" PRIu64 " rows, got %" PRIu64,
                              self->promised, self->feed.total);
    return EMB_OK;
}

/* An error says nothing of the place. */
static emb_status split_record(reader *self, emb_bytes next, emb_bytes *word)
{
    emb_feed *feed = &self->feed;
    emb_error *error = feed->job->error;
    const char *space = memchr(next.data, ' ', EMB_MIN(next.size, MAX_WORD_BYTES));
    *word = (emb_bytes){next.data, space ? (size_t)(space - next.data) : next.size};
    if (!space && next.size >= MAX_WORD_BYTES)
        return emb_fail(error, EMB_ERR, "expected a word of under %d bytes", MAX_WORD_BYTES);
    if (!space || next.size - word->size - 1 < feed->row_bytes)
        return emb_fail(error, EMB_ERR,
                        "truncated: the count line says %" PRIu64 " rows, got %" PRIu64,
                        self->promised, feed->total);
    if (memchr(word->data, '\n', word->size) || memchr(word->data, '\0', word->size))
        return emb_fail(error, EMB_ERR, "expected a word, got %s", EMB_QUOTE(*word));
    emb_bytes values = {space + 1, feed->row_bytes};
    if (feed->total == 0 && values.size > sizeof(float) && emb_looks_like_numbers(values))
        return emb_fail(error, EMB_ERR, "expected raw values, got text; use --format word2vec");
    memcpy(emb_feed_row(feed), values.data, values.size);
    return EMB_OK;
}

static emb_status read_count_line(reader *self)
{
    emb_bytes next;
    int64_t count;
    int64_t dim;
    EMB_TRY(emb_input_peek(&self->in, MAX_WORD_BYTES, &next));
    const char *end = memchr(next.data, '\n', next.size);
    emb_bytes line = {next.data, end ? (size_t)(end - next.data) : 0};
    self->in.line = 1;
    if (!is_count_line(emb_trim(line), &count, &dim))
        return emb_input_fail(&self->in, "expected the count line of a binary word2vec file; "
                                         "fastText's and PyTorch's .bin files are other formats");
    emb_input_skip(&self->in, line.size + 1);
    self->promised = (uint64_t)count;
    return begin(self, EMB_F32, (uint64_t)dim);
}

static emb_status read_records(reader *self)
{
    emb_input *in = &self->in;
    EMB_TRY(read_count_line(self));
    for (;;) {
        emb_bytes next;
        emb_bytes word = {0};
        int64_t id;
        EMB_TRY(emb_input_peek(in, MAX_WORD_BYTES + self->feed.row_bytes, &next));
        /* The original tool ends each row with a line feed, and gensim does not. */
        if (next.size && next.data[0] == '\n') {
            emb_input_skip(in, 1);
            continue;
        }
        bool has_all = self->feed.total == self->promised;
        if (!next.size && has_all)
            return EMB_OK;
        if ((!has_all && split_record(self, next, &word) != EMB_OK) ||
            find_id(self, word, &id) != EMB_OK)
            return emb_error_prefix(in->job->error, "%s: offset %" PRIu64, in->name, in->offset);
        EMB_TRY(add_row(self, word, id));
        emb_input_skip(in, word.size + 1 + self->feed.row_bytes);
    }
}

static emb_status read_with(emb_status (*read)(reader *), emb_job *job, emb_row_sink *sink)
{
    reader self = {.feed = {.job = job, .sink = sink}, .promised = EMB_UNKNOWN_ROWS};
    EMB_TRY(emb_job_integer(job, EMB_HINT_DIM, 1, EMB_MAX_DIM, &self.dim_hint));
    emb_status status = emb_input_open(&self.in, job, job->path);
    status = emb_feed_end(&self.feed, status == EMB_OK ? read(&self) : status);
    emb_input_close(&self.in);
    return status;
}

emb_status emb_word2vec_read_text(emb_job *job, emb_row_sink *sink)
{
    return read_with(read_lines, job, sink);
}

emb_status emb_word2vec_read_binary(emb_job *job, emb_row_sink *sink)
{
    return read_with(read_records, job, sink);
}

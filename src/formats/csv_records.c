#include "formats/csv_records.h"

#include <stdlib.h>

#define SAMPLE_BYTES (256 * EMB_KIB)

/* A comma comes last, since beside any of the others it is a decimal comma. */
static const char delimiters[] = "\t;|,";

static char delimiter_of(emb_bytes line)
{
    const char *best = NULL;
    bool quoted = false;
    line = emb_trim(line);
    for (size_t i = 0; i < line.size; i++) {
        quoted ^= line.data[i] == '"';
        const char *found = quoted || !line.data[i] ? NULL : strchr(delimiters, line.data[i]);
        if (found && (!best || found < best))
            best = found;
    }
    return best ? *best : '\0';
}

/* A line of numbers decides, since a title may hold anything. */
static char find_delimiter(emb_bytes sample)
{
    char guess = ',';
    for (size_t start = 0, end; start < sample.size; start = end + 1) {
        for (end = start; end < sample.size; end++)
            if (sample.data[end] == '\n' || sample.data[end] == '\r')
                break;
        emb_bytes line = {sample.data + start, end - start};
        char found = delimiter_of(line);
        if (found && emb_looks_like_numbers(line))
            return found;
        guess = found ? found : guess;
    }
    return guess;
}

emb_status emb_csv_open(emb_csv *csv, emb_job *job)
{
    *csv = (emb_csv){0};
    int64_t skip = 0;
    emb_bytes sample;
    csv_init(&csv->parser, CSV_STRICT);
    csv_set_blk_size(&csv->parser, 64 * EMB_KIB);
    EMB_TRY(emb_job_integer(job, EMB_HINT_SKIP, 0, INT64_MAX, &skip));
    EMB_TRY(emb_input_open(&csv->in, job, job->path));
    for (emb_bytes line = {"", 0}; skip > 0 && line.data; skip--)
        EMB_TRY(emb_input_line(&csv->in, &line));
    EMB_TRY(emb_input_peek(&csv->in, SAMPLE_BYTES, &sample));
    csv->delimiter = find_delimiter(sample);
    csv_set_delim(&csv->parser, (unsigned char)csv->delimiter);
    return EMB_OK;
}

void emb_csv_close(emb_csv *csv)
{
    emb_input_close(&csv->in);
    csv_free(&csv->parser);
    free(csv->cells);
    free(csv->text);
}

static bool make_room(void **items, size_t *room, size_t wanted, size_t item_bytes)
{
    void *larger = wanted < *room ? *items : reallocarray(*items, 2 * wanted + 1, item_bytes);
    if (larger && wanted >= *room) {
        *items = larger;
        *room = 2 * wanted + 1;
    }
    return larger;
}

/* The text may still move, so a cell gets its address once the record is whole. */
static void add_cell(void *data, size_t size, void *context)
{
    emb_csv *csv = context;
    emb_bytes cell = emb_trim((emb_bytes){data, size});
    csv->out_of_memory |=
        !make_room((void **)&csv->cells, &csv->cell_room, csv->count + 1, sizeof cell) ||
        !make_room((void **)&csv->text, &csv->text_room, csv->text_bytes + cell.size, 1);
    if (csv->out_of_memory)
        return;
    if (cell.size)
        memcpy(csv->text + csv->text_bytes, cell.data, cell.size);
    csv->text_bytes += cell.size;
    csv->cells[csv->count++].size = cell.size;
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    ((emb_csv *)context)->ended = true;
}

static int ends_line(unsigned char byte)
{
    return byte == '\n';
}

static bool parse(emb_csv *csv, emb_bytes text)
{
    return csv_parse(&csv->parser, text.data, text.size, add_cell, end_record, csv) == text.size;
}

/* A record is one line, or more while a quote is open. */
static emb_status read_record(emb_csv *csv, bool *found)
{
    csv->count = csv->text_bytes = 0;
    csv->ended = false;
    csv->line = csv->in.line + 1;
    for (size_t bytes = 0; !csv->ended;) {
        emb_bytes line;
        EMB_TRY(emb_input_line(&csv->in, &line));
        *found = line.data != NULL;
        if (!bytes && !emb_trim(line).size)
            return EMB_OK;
        bytes += line.size + 1;
        if (!line.data || bytes > EMB_MAX_LINE_BYTES)
            return emb_csv_fail(csv, "a quote is opened and never closed");
        /* libcsv takes a CR for the end of a record, which would join two in one here. */
        csv_set_term_func(&csv->parser, memchr(line.data, '\r', line.size) ? ends_line : NULL);
        if (!parse(csv, line) || !parse(csv, emb_bytes_of("\n")))
            return emb_csv_fail(csv, "a quote is in the middle of a cell; if this line is a "
                                     "title, leave it out with --skip");
        if (csv->out_of_memory)
            return emb_fail(csv->in.job->error, EMB_OOM, "%s: no memory for a row", csv->in.name);
    }
    return EMB_OK;
}

emb_status emb_csv_next(emb_csv *csv)
{
    bool found;
    do {
        EMB_TRY(read_record(csv, &found));
        while (csv->count && !csv->cells[csv->count - 1].size)
            csv->count--;
    } while (found && !csv->count);
    const char *at = csv->text;
    for (size_t i = 0; i < csv->count; at += csv->cells[i++].size)
        csv->cells[i].data = at;
    return EMB_OK;
}

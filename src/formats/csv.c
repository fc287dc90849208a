/* CSV and TSV: an id, then a column for each value. */
#include "formats/csv_records.h"
#include "formats/writer.h"
#include "tensor/literal.h"

static char delimiter_of(const emb_writer *writer)
{
    return writer->format == &emb_format_tsv ? '\t' : ',';
}

static emb_status begin(emb_writer *writer)
{
    int has_header = 1;
    EMB_TRY(emb_job_choice(writer->job, EMB_HINT_HEADER, "no", "yes", &has_header));
    EMB_TRY(emb_writer_open(writer));
    if (!has_header)
        return EMB_OK;
    EMB_TRY(emb_writer_put(writer, emb_bytes_of("id")));
    for (uint32_t i = 0; i < writer->head.recipe.dim; i++) {
        char name[2 + EMB_NUMBER_BYTES] = {delimiter_of(writer), 'v'};
        EMB_TRY(emb_writer_put(writer, (emb_bytes){name, 2 + emb_integer_format(i, name + 2)}));
    }
    return emb_writer_put(writer, emb_bytes_of("\n"));
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    for (size_t i = 0; i < piece->count; i++) {
        char id[EMB_NUMBER_BYTES];
        emb_bytes row = emb_writer_row(writer, piece, i);
        EMB_TRY(emb_writer_put(writer,
                               (emb_bytes){id, emb_integer_format(emb_piece_id(piece, i), id)}));
        EMB_TRY(emb_writer_put(writer, emb_writer_text(writer, row, delimiter_of(writer))));
    }
    return EMB_OK;
}

static const emb_writer_ops writing = {
    .dtypes = EMB_TEXT_DTYPES, .begin = begin, .rows = write_rows};

#define DELIMITED_FORMAT                                                                           \
    .is_stream = true, .is_text = true,                                                            \
    .read_hints = EMB_HINT(HEADER) | EMB_HINT(SKIP) | EMB_HINT(ID_COLUMN) | EMB_HINT(DECIMAL),     \
    .write_hints = EMB_HINT(HEADER), .read = emb_csv_read, .write = &writing

const emb_format emb_format_csv = {
    .name = "csv",
    .summary = "an id, then a column for each value or one that holds [...]",
    .patterns = "*.csv",
    DELIMITED_FORMAT,
};

const emb_format emb_format_tsv = {
    .name = "tsv",
    .summary = "the same, with tabs",
    .patterns = "*.tsv *.tab",
    DELIMITED_FORMAT,
};

#include "formats/word2vec.h"

#include <inttypes.h>

#include "formats/writer.h"
#include "tensor/literal.h"

static emb_status begin(emb_writer *writer)
{
    const emb_head *head = &writer->head;
    if (!writer->is_dense)
        emb_job_note(writer->job, "the ids are not the row numbers, so %s",
                     writer->job->hints[EMB_HINT_VOCAB]
                         ? "importing this file gives the words other ids"
                         : "import this file with --word-ids to get them back");
    EMB_TRY(emb_writer_open(writer));
    if (writer->format == &emb_format_glove)
        return EMB_OK;
    char line[2 * EMB_NUMBER_BYTES];
    (void)snprintf(line, sizeof line, "%" PRIu64 " %" PRIu32 "\n", head->rows, head->recipe.dim);
    return emb_writer_put(writer, emb_bytes_of(line));
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    bool is_text = writer->format->is_text;
    for (size_t i = 0; i < piece->count; i++) {
        char digits[EMB_NUMBER_BYTES];
        emb_bytes word;
        emb_bytes row = emb_writer_row(writer, piece, i);
        EMB_TRY(emb_writer_word(writer, emb_piece_id(piece, i), is_text ? "" : " ", digits, &word));
        EMB_TRY(emb_writer_put(writer, word));
        if (is_text) {
            EMB_TRY(emb_writer_put(writer, emb_writer_text(writer, row, ' ')));
            continue;
        }
        EMB_TRY(emb_writer_put(writer, emb_bytes_of(" ")));
        EMB_TRY(emb_writer_put(writer, row));
        EMB_TRY(emb_writer_put(writer, emb_bytes_of("\n")));
    }
    return EMB_OK;
}

static const emb_writer_ops as_text = {
    .dtypes = EMB_TEXT_DTYPES, .numbers_rows = true, .begin = begin, .rows = write_rows};
static const emb_writer_ops as_binary = {
    .dtypes = EMB_DTYPE(F32), .numbers_rows = true, .begin = begin, .rows = write_rows};

#define WORD_HINTS (EMB_HINT(VOCAB) | EMB_HINT(WORD_IDS))
#define TEXT_FORMAT                                                                                \
    .is_stream = true, .is_text = true,                                                            \
    .read_hints = WORD_HINTS | EMB_HINT(DIM) | EMB_HINT(HEADER) | EMB_HINT(SKIP),                  \
    .write_hints = EMB_HINT(VOCAB), .read = emb_word2vec_read_text, .write = &as_text

const emb_format emb_format_word2vec = {
    .name = "word2vec",
    .summary = "a count line, then a word and its values a line; also fastText's",
    .patterns = "*.txt *.vec *.w2v *.word2vec",
    TEXT_FORMAT,
};

const emb_format emb_format_glove = {
    .name = "glove",
    .summary = "word2vec text without the count line",
    .patterns = "*.glove glove*.txt",
    TEXT_FORMAT,
};

const emb_format emb_format_word2vec_binary = {
    .name = "word2vec-binary",
    .summary = "a count line, then words and raw f32 values",
    .patterns = "*.bin",
    .is_stream = true,
    .read_hints = WORD_HINTS,
    .write_hints = EMB_HINT(VOCAB),
    .read = emb_word2vec_read_binary,
    .write = &as_binary,
};

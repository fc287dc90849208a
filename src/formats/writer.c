#include "formats/writer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "formats/input.h"
#include "tensor/literal.h"

static emb_status add_word(emb_writer *writer, emb_bytes word)
{
    size_t count = writer->vocab_count;
    emb_bytes *vocab = writer->vocab;
    if ((count & (count - 1)) == 0 && (vocab = reallocarray(vocab, 2 * count + 1, sizeof *vocab)))
        writer->vocab = vocab;
    char *copy = vocab ? strndup(word.data, word.size) : NULL;
    if (!copy)
        return emb_fail(writer->job->error, EMB_OOM, "no memory for %zu words", count);
    writer->vocab[writer->vocab_count++] = (emb_bytes){copy, word.size};
    return EMB_OK;
}

static emb_status read_words(emb_writer *writer, emb_input *in)
{
    for (emb_bytes line;;) {
        EMB_TRY(emb_input_line(in, &line));
        if (!line.data)
            return EMB_OK;
        line = emb_trim(line);
        if (line.size && in->line != writer->vocab_count + 1)
            return emb_fail(writer->job->error, EMB_ERR,
                            "%s: line %zu: expected a word, got a blank line, which leaves the "
                            "ids of the later words in doubt",
                            in->name, writer->vocab_count + 1);
        if (line.size)
            EMB_TRY(add_word(writer, line));
    }
}

static emb_status read_vocab(emb_writer *writer, const char *path)
{
    emb_input in;
    emb_status status = emb_input_open(&in, writer->job, path);
    if (status == EMB_OK)
        status = read_words(writer, &in);
    emb_input_close(&in);
    return status;
}

emb_status emb_writer_word(emb_writer *writer, int64_t id, const char *forbidden, char *digits,
                           emb_bytes *word)
{
    const char *path = writer->job->hints[EMB_HINT_VOCAB];
    if (!path) {
        *word = (emb_bytes){digits, emb_integer_format(id, digits)};
        return EMB_OK;
    }
    if ((uint64_t)id >= writer->vocab_count)
        return emb_fail(writer->job->error, EMB_ERR,
                        "%s: has %zu words, and so none for id %" PRId64, path, writer->vocab_count,
                        id);
    *word = writer->vocab[id];
    if (strpbrk(word->data, forbidden))
        return emb_fail(writer->job->error, EMB_ERR,
                        "%s: line %" PRId64 ": in %s, the word %s would be read as two", path,
                        id + 1, writer->format->name, EMB_QUOTE(*word));
    return EMB_OK;
}

emb_bytes emb_writer_text(emb_writer *writer, emb_bytes row, char separator)
{
    const emb_row_recipe *recipe = &writer->head.recipe;
    char *text = writer->line;
    size_t size = emb_vector_format(row.data, recipe->dtype, recipe->dim, text);
    for (size_t i = 0; i < size; i++)
        text[i] = text[i] == ',' ? separator : text[i];
    text[0] = separator;
    text[size - 1] = '\n';
    return (emb_bytes){text, size};
}

static emb_status choose_dtype(emb_writer *writer, emb_dtype *dtype)
{
    const emb_format *format = writer->format;
    *dtype = writer->wanted ? *writer->wanted : writer->given;
    bool widens = emb_dtypes[*dtype].work == EMB_F32;
    if (format->write->dtypes >> *dtype & 1)
        return EMB_OK;
    if (writer->wanted || !widens)
        return emb_fail(writer->job->error, EMB_ERR,
                        "the format %s does not hold %s; --dtype f32 converts", format->name,
                        emb_dtypes[*dtype].name);
    *dtype = EMB_F32;
    return EMB_OK;
}

static emb_status begin(emb_row_sink *sink, const emb_head *head)
{
    emb_writer *writer = (emb_writer *)sink;
    const emb_writer_ops *ops = writer->format->write;
    emb_error *error = writer->job->error;
    emb_row_recipe *recipe = &writer->head.recipe;
    writer->head = *head;
    writer->given = head->recipe.dtype;
    EMB_TRY(choose_dtype(writer, &recipe->dtype));
    if (ops->takes_image && recipe->dtype != writer->given)
        return emb_fail(error, EMB_ERR, "a %s holds the table as it is; give --dtype on import",
                        writer->format->name);
    writer->row_bytes = emb_row_bytes(recipe->dtype, recipe->dim);
    writer->line = emb_scratch_take(&writer->memory, recipe->dim + 1, EMB_NUMBER_BYTES, error);
    void *state = emb_scratch_take(&writer->memory, ops->state_bytes + 1, 1, error);
    if (!writer->line || !state)
        return EMB_OOM;
    writer->state = memset(state, 0, ops->state_bytes);
    if (writer->job->hints[EMB_HINT_VOCAB])
        EMB_TRY(read_vocab(writer, writer->job->hints[EMB_HINT_VOCAB]));
    return ops->begin(writer);
}

static emb_status pass_on(emb_writer *writer, const emb_piece *piece)
{
    if (piece->count > writer->head.rows - writer->written)
        return emb_fail(writer->job->error, EMB_ERR, "expected %" PRIu64 " rows, got more",
                        writer->head.rows);
    EMB_TRY(writer->format->write->rows(writer, piece));
    writer->written += piece->count;
    return EMB_OK;
}

static emb_file spool_file(const emb_writer *writer)
{
    return (emb_file){(char *)"a temporary file", fileno(writer->spool), 0};
}

/* Rows that come in order go straight on. From the first that does not, each waits on the disk, at
 * the place that its id gives it. */
static emb_status put_in_order(emb_writer *writer, const emb_piece *piece)
{
    emb_error *error = writer->job->error;
    for (size_t first = 0, end; first < piece->count; first = end) {
        uint64_t id = (uint64_t)emb_piece_id(piece, first);
        for (end = first + 1; end < piece->count; end++)
            if ((uint64_t)emb_piece_id(piece, end) != id + (end - first))
                break;
        if (id >= writer->head.rows || end - first > writer->head.rows - id)
            return emb_fail(error, EMB_ERR, "the table's ids changed as the export began");
        emb_bytes run = {emb_writer_row(writer, piece, first).data,
                         (end - first) * writer->row_bytes};
        if (!writer->spool && id == writer->written) {
            const char *ids = piece->columns[EMB_COLUMN_IDS];
            EMB_TRY(
                pass_on(writer, &(emb_piece){{ids + first * sizeof id, run.data}, end - first}));
            continue;
        }
        if (!writer->spool)
            EMB_TRY(emb_outfile_spool(&writer->out, &writer->spool, error));
        emb_file spool = spool_file(writer);
        EMB_TRY(emb_file_write(&spool, id * writer->row_bytes, run, error));
    }
    return EMB_OK;
}

static emb_status empty_spool(emb_writer *writer)
{
    emb_error *error = writer->job->error;
    emb_file spool = spool_file(writer);
    size_t room = emb_rows_per_piece(writer->row_bytes + sizeof(int64_t));
    int64_t *ids = emb_scratch_take(&writer->memory, room, sizeof *ids, error);
    char *values = emb_scratch_take(&writer->memory, room, writer->row_bytes, error);
    if (!ids || !values)
        return EMB_OOM;
    while (writer->written < writer->head.rows) {
        size_t count = EMB_MIN(room, writer->head.rows - writer->written);
        for (size_t i = 0; i < count; i++)
            ids[i] = (int64_t)(writer->written + i);
        EMB_TRY(emb_file_read(&spool, writer->written * writer->row_bytes, values,
                              count * writer->row_bytes, error));
        EMB_TRY(pass_on(writer, &(emb_piece){{ids, values}, count}));
        EMB_TRY(emb_job_progress(writer->job, writer->written, writer->head.rows));
    }
    return EMB_OK;
}

static emb_status take_rows(emb_row_sink *sink, const emb_piece *piece)
{
    emb_writer *writer = (emb_writer *)sink;
    emb_error *error = writer->job->error;
    const emb_row_recipe *recipe = &writer->head.recipe;
    emb_piece converted = *piece;
    if (writer->given != recipe->dtype) {
        emb_scratch_reset(&writer->piece_memory);
        void *values =
            emb_scratch_take(&writer->piece_memory, piece->count, writer->row_bytes, error);
        if (!values)
            return EMB_OOM;
        emb_matrix rows = {piece->columns[EMB_COLUMN_VALUES], writer->given, piece->count,
                           recipe->dim};
        EMB_TRY(
            emb_rows_convert(rows, piece->columns[EMB_COLUMN_IDS], recipe->dtype, values, error));
        converted.columns[EMB_COLUMN_VALUES] = values;
    }
    return (writer->is_dense ? put_in_order : pass_on)(writer, &converted);
}

void emb_writer_init(emb_writer *writer, const emb_format *format, emb_job *job,
                     const emb_dtype *wanted)
{
    *writer =
        (emb_writer){.sink = {begin, take_rows}, .job = job, .format = format, .wanted = wanted};
}

bool emb_writer_wants_order(const emb_writer *writer)
{
    return writer->format->write->numbers_rows && !writer->job->hints[EMB_HINT_IDS];
}

emb_status emb_writer_finish(emb_writer *writer)
{
    emb_error *error = writer->job->error;
    if (writer->spool)
        EMB_TRY(empty_spool(writer));
    if (writer->written != writer->head.rows)
        return emb_fail(error, EMB_ERR, "expected %" PRIu64 " rows, got %" PRIu64,
                        writer->head.rows, writer->written);
    if (writer->format->write->end)
        EMB_TRY(writer->format->write->end(writer));
    EMB_TRY(emb_outfile_flush(&writer->out, error));
    EMB_TRY(emb_outfile_publish(&writer->side, error));
    return emb_outfile_publish(&writer->out, error);
}

void emb_writer_close(emb_writer *writer)
{
    if (writer->state && writer->format->write->release)
        writer->format->write->release(writer);
    emb_outfile_close(&writer->side);
    emb_outfile_close(&writer->out);
    if (writer->spool)
        (void)fclose(writer->spool);
    for (size_t i = 0; i < writer->vocab_count; i++)
        free((void *)writer->vocab[i].data);
    free(writer->vocab);
    emb_scratch_release(&writer->memory);
    emb_scratch_release(&writer->piece_memory);
}

/* A folder for TensorBoard's projector: `tensorboard --logdir FOLDER` shows it. */
#include "formats/writer.h"
#include "tensor/literal.h"

typedef struct files {
    emb_outfile config, tensors, metadata;
} files;

static emb_status start_file(emb_writer *writer, emb_outfile *out, const char *name,
                             const char *text)
{
    emb_path path = emb_path_of("%s/%s", writer->out.temporary.text, name);
    EMB_TRY(emb_outfile_open(out, path.text, writer->job->error));
    return emb_outfile_put(out, emb_bytes_of(text), writer->job->error);
}

static emb_status begin(emb_writer *writer)
{
    files *out = writer->state;
    char name[2 * EMB_MAX_NAME_BYTES + 1];
    char *end = name;
    for (const char *at = writer->job->table; *at && end + 2 < name + sizeof name; *end++ = *at++)
        if (*at == '"' || *at == '\\')
            *end++ = '\\';
    *end = '\0';
    char config[sizeof name + 128];
    (void)snprintf(config, sizeof config,
                   "embeddings {\n  tensor_name: \"%s\"\n  tensor_path: \"tensors.tsv\"\n"
                   "  metadata_path: \"metadata.tsv\"\n}\n",
                   name);
    EMB_TRY(emb_outfile_open_folder(&writer->out, writer->job->path, writer->job->error));
    EMB_TRY(start_file(writer, &out->config, "projector_config.pbtxt", config));
    EMB_TRY(start_file(writer, &out->tensors, "tensors.tsv", ""));
    /* Metadata of one column must have no header. */
    return start_file(writer, &out->metadata, "metadata.tsv", "");
}

static emb_status write_rows(emb_writer *writer, const emb_piece *piece)
{
    files *out = writer->state;
    emb_error *error = writer->job->error;
    for (size_t i = 0; i < piece->count; i++) {
        char digits[EMB_NUMBER_BYTES];
        emb_bytes label;
        EMB_TRY(emb_writer_word(writer, emb_piece_id(piece, i), "\t", digits, &label));
        EMB_TRY(emb_outfile_put(&out->metadata, label, error));
        EMB_TRY(emb_outfile_put(&out->metadata, emb_bytes_of("\n"), error));
        emb_bytes line = emb_writer_text(writer, emb_writer_row(writer, piece, i), '\t');
        EMB_TRY(emb_outfile_put(&out->tensors, (emb_bytes){line.data + 1, line.size - 1}, error));
    }
    return EMB_OK;
}

static emb_status end(emb_writer *writer)
{
    files *out = writer->state;
    EMB_TRY(emb_outfile_publish(&out->config, writer->job->error));
    EMB_TRY(emb_outfile_publish(&out->tensors, writer->job->error));
    return emb_outfile_publish(&out->metadata, writer->job->error);
}

static void release(emb_writer *writer)
{
    files *out = writer->state;
    emb_outfile_close(&out->config);
    emb_outfile_close(&out->tensors);
    emb_outfile_close(&out->metadata);
}

static const emb_writer_ops writing = {.dtypes = EMB_TEXT_DTYPES,
                                       .state_bytes = sizeof(files),
                                       .begin = begin,
                                       .rows = write_rows,
                                       .end = end,
                                       .release = release};

const emb_format emb_format_projector = {
    .name = "projector",
    .summary = "a folder for TensorBoard's projector",
    .write_hints = EMB_HINT(VOCAB),
    .write = &writing,
};

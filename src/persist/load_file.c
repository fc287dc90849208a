#include "persist/load_file.h"

#include <inttypes.h>

#include "formats/format.h"
#include "persist/manifest.h"

typedef struct loading {
    XXH3_state_t states[EMB_COLUMN_VALUES + 1];
    emb_row_sink sink;
    emb_job job;
    const emb_persist_config *config;
    emb_session *session;
    emb_table **draft;
    emb_progress progress;
    uint64_t bytes, reported_bytes;
    emb_row_recipe recipe; /* its dim is 0 until the rows begin */
    uint64_t rows;
} loading;

#define LOADING_OF(pointer, member) ((loading *)((char *)(pointer)-offsetof(loading, member)))

static emb_status begin(emb_row_sink *sink, const emb_head *head)
{
    loading *self = LOADING_OF(sink, sink);
    emb_session *session = self->session;
    self->recipe = head->recipe;
    if (!self->draft)
        return session ? EMB_OK : EMB_LOADING; /* a check has seen enough */
    emb_spec spec;
    emb_options_text options = emb_head_options(head, head->recipe.dtype);
    if (emb_spec_parse(emb_bytes_of(self->job.table), emb_bytes_of(options.text), &spec,
                       &session->error) != EMB_OK ||
        emb_store_draft(session, &spec, 0, self->draft) != EMB_OK ||
        (head->rows != EMB_UNKNOWN_ROWS &&
         emb_table_expect(session, *self->draft, head->rows) != EMB_OK))
        return emb_error_prefix(&session->error, "%s", self->job.path);
    return EMB_OK;
}

static emb_status take_rows(emb_row_sink *sink, const emb_piece *piece)
{
    loading *self = LOADING_OF(sink, sink);
    emb_session *session = self->session;
    emb_bytes ids = {piece->columns[EMB_COLUMN_IDS], piece->count * sizeof(int64_t)};
    emb_bytes values = {piece->columns[EMB_COLUMN_VALUES],
                        piece->count * emb_row_bytes(self->recipe.dtype, self->recipe.dim)};
    XXH3_64bits_update(&self->states[EMB_COLUMN_IDS], ids.data, ids.size);
    XXH3_64bits_update(&self->states[EMB_COLUMN_VALUES], values.data, values.size);
    emb_record record = {.kind = EMB_RECORD_SET,
                         .dtype = self->recipe.dtype,
                         .parts = {[EMB_PART_IDS] = ids, [EMB_PART_VALUES] = values}};
    int64_t unused;
    emb_scratch_reset(&session->scratch);
    if (self->draft && emb_table_write(session, *self->draft, &record, &unused) != EMB_OK)
        return emb_error_prefix(&session->error, "%s: counting from row %" PRIu64, self->job.path,
                                self->rows);
    self->rows += piece->count;
    return EMB_OK;
}

static emb_status advance(emb_job *job, uint64_t done, uint64_t total)
{
    loading *self = LOADING_OF(job, job);
    uint64_t before = self->reported_bytes;
    if (total)
        self->reported_bytes = EMB_MAX(before, (unsigned __int128)self->bytes * done / total);
    return emb_progress_add(self->progress, self->reported_bytes - before, job->error);
}

static void note(emb_job *job, const char *text)
{
    const loading *self = LOADING_OF(job, job);
    if (self->draft)
        self->config->report(EMB_WARNING, "%s", text);
}

static emb_status run(loading *self, const emb_load *load, emb_error *error)
{
    const emb_format *format;
    if (emb_path_exists(emb_path_of("%s/" EMB_MANIFEST_NAME, load->path).text))
        return emb_fail(error, EMB_ERR, "%s: is a snapshot; use load-snapshot", load->path);
    /* Model caches keep safetensors files under names that say nothing. */
    if (emb_format_find(emb_file_formats, NULL, load->path, &format, error) != EMB_OK)
        format = &emb_format_safetensors;
    self->sink = (emb_row_sink){begin, take_rows};
    self->job = (emb_job){.path = load->path,
                          .table = load->table,
                          .hints[EMB_HINT_TENSOR] = load->tensor,
                          .text_dtype = EMB_F32,
                          .progress = advance,
                          .note = note,
                          .error = error};
    if (emb_format_admit(format, &self->job, false) != EMB_OK)
        return emb_error_prefix(error, "%s", load->path);
    return format->read(&self->job, &self->sink);
}

emb_status emb_load_file_check(const emb_load *load, emb_error *error)
{
    loading self = {0};
    emb_status status = run(&self, load, error);
    return self.recipe.dim ? EMB_OK : status;
}

emb_status emb_load_file(const emb_persist_config *config, const emb_load *load,
                         emb_session *session, emb_progress progress, uint64_t bytes,
                         uint64_t *hash, emb_table **draft)
{
    loading self = {
        .config = config, .session = session, .draft = draft, .progress = progress, .bytes = bytes};
    for (size_t i = 0; i < EMB_COUNT_OF(self.states); i++)
        XXH3_64bits_reset(&self.states[i]);
    EMB_TRY(run(&self, load, &session->error));
    uint64_t facts[] = {self.recipe.dtype, self.recipe.dim,
                        XXH3_64bits_digest(&self.states[EMB_COLUMN_IDS]),
                        XXH3_64bits_digest(&self.states[EMB_COLUMN_VALUES])};
    *hash = XXH3_64bits(facts, sizeof facts);
    if (draft)
        emb_job_note_repeats(&self.job, self.rows - emb_table_counter(*draft, EMB_COUNT_ROWS));
    return EMB_OK;
}

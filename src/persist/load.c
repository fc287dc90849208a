#include "persist/load.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/safetensors.h"
#include "persist/snapshot.h"

typedef struct loader {
    const emb_persist_config *config;
    emb_session *session;
    emb_progress progress;
    const emb_load *load;
    bool changed;
} loader;

/* What a load offers for one table. */
typedef struct offer {
    const char *name;
    uint64_t rows;
    uint64_t bytes;
    /* Gives the source's hash, and a draft too unless `draft` is NULL. */
    emb_status (*read)(loader *run, const struct offer *it, uint64_t *hash, emb_table **draft);
    const emb_safetensors *file;
    emb_safetensors_rows tensors;
    const emb_manifest *manifest;
    size_t index;
} offer;

typedef emb_status offer_handler(loader *run, const offer *it, void *context);

/* A table's values in one of our snapshots keep their initializer and seed. */
static emb_status make_spec(const offer *it, emb_spec *spec, emb_error *error)
{
    const emb_safetensor *values = it->tensors.values;
    emb_bytes name = emb_bytes_of(it->name);
    char options[EMB_SPEC_TEXT_BYTES];
    (void)snprintf(options, sizeof options, "DIM %zu DTYPE %s INIT NONE", values->dim,
                   emb_dtypes[values->dtype].name);
    EMB_TRY(emb_spec_parse(name, emb_bytes_of(options), spec, error));
    const char *recorded = emb_safetensors_metadata(it->file, "options");
    if (!recorded || !emb_safetensors_metadata(it->file, EMB_SNAPSHOT_FORMAT_KEY) ||
        strcmp(values->name, "values") != 0)
        return EMB_OK;
    emb_spec saved;
    EMB_TRY(emb_spec_parse(name, emb_bytes_of(recorded), &saved, error));
    if (saved.recipe.dtype != values->dtype || saved.recipe.dim != values->dim)
        return emb_fail(error, EMB_ERR,
                        "its metadata says %" PRIu32 " values of %s a row, but it holds %zu of %s; "
                        "if it is part of a snapshot, use load-snapshot",
                        saved.recipe.dim, emb_dtypes[saved.recipe.dtype].name, values->dim,
                        emb_dtypes[values->dtype].name);
    spec->recipe = saved.recipe;
    return EMB_OK;
}

static emb_status copy_rows(loader *run, const offer *it, emb_scratch *memory, uint64_t *hash,
                            emb_table *draft)
{
    emb_session *session = run->session;
    emb_error *error = &session->error;
    const emb_safetensor *tensor = it->tensors.values;
    size_t row_bytes = emb_safetensor_row_bytes(tensor);
    size_t piece_rows = emb_rows_per_piece(row_bytes + sizeof(int64_t));
    int64_t *ids = emb_scratch_take(memory, piece_rows, sizeof *ids, error);
    char *values = emb_scratch_take(memory, piece_rows, row_bytes, error);
    if (!ids || !values)
        return EMB_OOM;
    XXH3_state_t states[2];
    XXH3_64bits_reset(&states[0]);
    XXH3_64bits_reset(&states[1]);
    for (size_t first = 0; first < it->rows; first += piece_rows) {
        size_t count = EMB_MIN(piece_rows, it->rows - first);
        EMB_TRY(emb_safetensors_read_rows(it->file, it->tensors, first, count, ids, values, error));
        emb_record record = {.kind = EMB_RECORD_SET, .dtype = tensor->dtype};
        record.parts[EMB_PART_IDS] = (emb_bytes){(const char *)ids, count * sizeof *ids};
        record.parts[EMB_PART_VALUES] = (emb_bytes){values, count * row_bytes};
        XXH3_64bits_update(&states[0], ids, count * sizeof *ids);
        XXH3_64bits_update(&states[1], values, count * row_bytes);
        int64_t unused;
        emb_scratch_reset(&session->scratch);
        if (draft && emb_table_write(session, draft, &record, &unused) != EMB_OK)
            return emb_error_prefix(error, "%s: counting from row %zu", run->load->path, first);
        EMB_TRY(emb_progress_add(run->progress, count * row_bytes, error));
    }
    uint64_t facts[] = {tensor->dtype, tensor->dim, XXH3_64bits_digest(&states[0]),
                        XXH3_64bits_digest(&states[1])};
    *hash = XXH3_64bits(facts, sizeof facts);
    return EMB_OK;
}

static emb_status read_tensor(loader *run, const offer *it, uint64_t *hash, emb_table **draft)
{
    emb_session *session = run->session;
    emb_spec spec;
    if (draft && (make_spec(it, &spec, &session->error) != EMB_OK ||
                  emb_store_draft(session, &spec, 0, draft) != EMB_OK ||
                  emb_table_expect(session, *draft, it->rows) != EMB_OK))
        return emb_error_prefix(&session->error, "%s", run->load->path);
    emb_scratch memory = {0};
    emb_status status = copy_rows(run, it, &memory, hash, draft ? *draft : NULL);
    emb_scratch_release(&memory);
    return status;
}

static emb_status read_saved(loader *run, const offer *it, uint64_t *hash, emb_table **draft)
{
    const emb_manifest_table *entry = &it->manifest->tables[it->index];
    *hash = XXH3_64bits_withSeed(entry->column_hashes,
                                 entry->outline.column_count * sizeof *entry->column_hashes,
                                 entry->header_hash);
    if (!draft)
        return emb_progress_add(run->progress, it->bytes, &run->session->error);
    return emb_snapshot_restore(run->load->path, it->manifest, it->index, run->session, true,
                                run->progress, draft);
}

static emb_status offer_tensor(loader *run, offer_handler *handle, void *context)
{
    const emb_load *load = run->load;
    emb_error *error = &run->session->error;
    emb_safetensors file;
    EMB_TRY(emb_safetensors_open(&file, load->path, error));
    offer it = {.name = load->table, .read = read_tensor, .file = &file};
    emb_status status = emb_safetensors_pick(&file, load->tensor, &it.tensors, error);
    if (status == EMB_OK) {
        it.rows = it.tensors.values->count;
        it.bytes = it.tensors.values->bytes;
        status = handle(run, &it, context);
    }
    emb_safetensors_close(&file);
    return status;
}

static emb_status offer_snapshot(loader *run, offer_handler *handle, void *context)
{
    emb_manifest manifest;
    emb_status status = emb_manifest_read(run->load->path, &manifest, &run->session->error);
    for (size_t i = 0; status == EMB_OK && i < manifest.count; i++) {
        const emb_manifest_table *entry = &manifest.tables[i];
        offer it = {.name = emb_outline_field(&entry->outline, "name"),
                    .rows = entry->rows,
                    .bytes = entry->file_bytes,
                    .read = read_saved,
                    .manifest = &manifest,
                    .index = i};
        status = handle(run, &it, context);
    }
    emb_manifest_free(&manifest);
    return status;
}

static emb_status for_each_offer(loader *run, offer_handler *handle, void *context)
{
    for (size_t i = 0; i < run->config->load_count; i++) {
        run->load = &run->config->loads[i];
        EMB_TRY((run->load->table ? offer_tensor : offer_snapshot)(run, handle, context));
    }
    return EMB_OK;
}

typedef struct survey {
    json_t *names; /* as a set */
    uint64_t bytes;
} survey;

/* Two loads of one name would replace each other at every start, and lose what was trained. */
static emb_status measure(loader *run, const offer *it, void *context)
{
    survey *seen = context;
    emb_error *error = &run->session->error;
    if (emb_name_check(emb_bytes_of(it->name), error) != EMB_OK)
        return emb_error_prefix(error, "%s", run->load->path);
    if (json_object_get(seen->names, it->name))
        return emb_fail(error, EMB_ERR, "%s: another load already gives the table %s",
                        run->load->path, EMB_QUOTE(emb_bytes_of(it->name)));
    if (json_object_set_new(seen->names, it->name, json_true()) != 0)
        return emb_fail(error, EMB_OOM, "no memory for the names of the tables to load");
    seen->bytes += it->bytes;
    return EMB_OK;
}

emb_status emb_loads_measure(const emb_persist_config *config, uint64_t *bytes, emb_error *error)
{
    emb_session session = {0};
    survey seen = {json_object(), 0};
    emb_status status =
        for_each_offer(&(loader){.config = config, .session = &session}, measure, &seen);
    json_decref(seen.names);
    *bytes = seen.bytes;
    *error = session.error;
    return status;
}

/* Decides whether the offer takes the place of a table that has its name. */
static emb_status judge_existing(loader *run, const offer *it, const emb_table *table, bool *wanted)
{
    const emb_persist_config *config = run->config;
    emb_quoted name = emb_quote(emb_bytes_of(it->name));
    uint64_t hash;
    EMB_TRY(it->read(run, it, &hash, NULL));
    bool same = strcmp(emb_table_source(table), emb_checksum_of(hash).text) == 0;
    if (!same && config->load_existing == EMB_EXISTING_STOP)
        return emb_fail(&run->session->error, EMB_ERR,
                        "%s: %s already holds a table %s that did not come from this data; set "
                        "load-existing to keep or replace",
                        run->load->path, config->dir, name.text);
    *wanted = !same && config->load_existing == EMB_EXISTING_REPLACE;
    if (!*wanted)
        config->report(EMB_NOTICE, "keeping the table %s, which %s from %s", name.text,
                       same ? "came" : "did not come", run->load->path);
    return EMB_OK;
}

static emb_status install(loader *run, const offer *it, void *context)
{
    (void)context;
    emb_session *session = run->session;
    emb_bytes name = emb_bytes_of(it->name);
    emb_table *table;
    bool wanted = true;
    if (emb_store_find(session, name, &table) == EMB_OK) {
        emb_status status = judge_existing(run, it, table, &wanted);
        emb_table_release(table);
        if (status != EMB_OK || !wanted)
            return status;
    }
    emb_table *draft = NULL;
    uint64_t hash;
    emb_status status = it->read(run, it, &hash, &draft);
    if (status == EMB_OK) {
        emb_table_set_source(draft, emb_checksum_of(hash).text);
        status = emb_store_publish(session, draft, name);
    }
    if (draft)
        emb_table_release(draft);
    EMB_TRY(status);
    run->changed = true;
    run->config->report(EMB_NOTICE, "loaded %" PRIu64 " rows into %s from %s", it->rows,
                        EMB_QUOTE(name), run->load->path);
    return EMB_OK;
}

emb_status emb_loads_run(const emb_persist_config *config, emb_session *session,
                         emb_progress progress, bool *changed)
{
    loader run = {.config = config, .session = session, .progress = progress};
    emb_status status = for_each_offer(&run, install, NULL);
    *changed = run.changed;
    return status;
}

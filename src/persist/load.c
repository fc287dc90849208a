#include "persist/load.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "persist/load_file.h"
#include "persist/snapshot.h"
#include "store/staging.h"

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
    uint64_t bytes;
    /* Gives the source's hash, and a draft too unless `draft` is NULL. */
    emb_status (*read)(loader *run, const struct offer *it, uint64_t *hash, emb_table **draft);
    const emb_manifest *manifest;
    size_t index;
} offer;

typedef emb_status offer_handler(loader *run, const offer *it, void *context);

static emb_status read_file(loader *run, const offer *it, uint64_t *hash, emb_table **draft)
{
    return emb_load_file(run->config, run->load, run->session, run->progress, it->bytes, hash,
                         draft);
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

static emb_status offer_file(loader *run, offer_handler *handle, void *context)
{
    struct stat facts;
    if (stat(run->load->path, &facts) != 0)
        return emb_fail_errno(&run->session->error, run->load->path, "open");
    if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode))
        return emb_fail(&run->session->error, EMB_IO, "%s: expected a file, got a pipe or a device",
                        run->load->path);
    offer it = {.name = run->load->table, .bytes = (uint64_t)facts.st_size, .read = read_file};
    return handle(run, &it, context);
}

static emb_status offer_snapshot(loader *run, offer_handler *handle, void *context)
{
    emb_manifest manifest;
    emb_status status = emb_manifest_read(run->load->path, &manifest, &run->session->error);
    for (size_t i = 0; status == EMB_OK && i < manifest.count; i++) {
        const emb_manifest_table *entry = &manifest.tables[i];
        offer it = {.name = emb_outline_field(&entry->outline, "name"),
                    .bytes = entry->file_bytes,
                    .read = read_saved,
                    .manifest = &manifest,
                    .index = i};
        if (!emb_name_is_staged(emb_bytes_of(it.name)))
            status = handle(run, &it, context);
    }
    emb_manifest_free(&manifest);
    return status;
}

static emb_status for_each_offer(loader *run, offer_handler *handle, void *context)
{
    for (size_t i = 0; i < run->config->load_count; i++) {
        run->load = &run->config->loads[i];
        EMB_TRY((run->load->table ? offer_file : offer_snapshot)(run, handle, context));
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
    if (emb_name_is_staged(emb_bytes_of(it->name)))
        return emb_fail(error, EMB_ERR, "%s: the name %s is reserved", run->load->path,
                        EMB_QUOTE(emb_bytes_of(it->name)));
    if (json_object_get(seen->names, it->name))
        return emb_fail(error, EMB_ERR, "%s: another load already gives the table %s",
                        run->load->path, EMB_QUOTE(emb_bytes_of(it->name)));
    if (json_object_set_new(seen->names, it->name, json_true()) != 0)
        return emb_fail(error, EMB_OOM, "no memory for the names of the tables to load");
    seen->bytes += it->bytes;
    return it->manifest ? EMB_OK : emb_load_file_check(run->load, error);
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
    uint64_t rows = 0;
    uint64_t hash;
    emb_status status = it->read(run, it, &hash, &draft);
    if (status == EMB_OK) {
        emb_table_set_source(draft, emb_checksum_of(hash).text);
        rows = emb_table_counter(draft, EMB_COUNT_ROWS);
        status = emb_store_publish(session, draft, name);
    }
    if (draft)
        emb_table_release(draft);
    EMB_TRY(status);
    run->changed = true;
    run->config->report(EMB_NOTICE, "loaded %" PRIu64 " rows into %s from %s", rows,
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

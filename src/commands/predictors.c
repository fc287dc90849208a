/* The commands that keep programs under a name. */
#include <stdlib.h>

#include "commands/programs.h"
#include "expr/predictor.h"
#include "store/query.h"

static const emb_param program = {.name = "program"};

/* Gives NULL if there is none yet. */
static emb_table *find_shelf(emb_session *session)
{
    emb_table *shelf;
    if (emb_store_find(session, emb_bytes_of(EMB_PREDICTOR_TABLE), &shelf) != EMB_OK)
        return NULL;
    if (emb_predictor_fits(&emb_table_created(shelf)->recipe))
        return shelf;
    emb_table_release(shelf);
    return NULL;
}

/* Gives the row that the name would have, or zeros. */
static emb_status read_row(emb_call *call, emb_table *shelf, emb_bytes name, char **row)
{
    int64_t id = emb_predictor_id(name);
    if (!(*row = emb_call_take(call, EMB_PREDICTOR_ROW_BYTES, 1)))
        return EMB_OOM;
    **row = '\0';
    emb_read read = {.ids = {&id, 1}, .rows = *row, .dtype = EMB_U8, .fill = EMB_FILL_ZEROS};
    return shelf ? emb_table_read(call->session, shelf, &read) : EMB_OK;
}

emb_status emb_arg_predictor(emb_call *call, emb_bytes *text)
{
    emb_bytes name = emb_arg(call, &emb_param_predictor);
    emb_table *shelf = find_shelf(call->session);
    char *row;
    emb_status status = read_row(call, shelf, name, &row);
    emb_table_release(shelf);
    EMB_TRY(status);
    *text = emb_predictor_program(row, name);
    return text->data ? EMB_OK
                      : emb_fail(&call->session->error, EMB_ERR, "no predictor is named %s",
                                 EMB_QUOTE(name));
}

/* Sets the predictor's row, or deletes it if `row` is NULL. */
static emb_status write_row(emb_call *call, emb_table *shelf, const char *row, int64_t *result)
{
    emb_error *error = &call->session->error;
    emb_bytes name = emb_arg(call, &emb_param_predictor);
    int64_t id = emb_predictor_id(name);
    char *old;
    EMB_TRY(read_row(call, shelf, name, &old));
    bool exists = emb_predictor_program(old, name).data != NULL;
    if (!row && !exists)
        return EMB_OK;
    if (!exists && *old)
        return emb_fail(error, EMB_ERR, "the name has the same hash as %s; choose another",
                        EMB_QUOTE(emb_predictor_name(old)));
    if (!exists && emb_table_counter(shelf, EMB_COUNT_ROWS) >= EMB_MAX_PREDICTORS)
        return emb_fail(error, EMB_ERR, "a server holds at most %d predictors", EMB_MAX_PREDICTORS);
    emb_record record = {.kind = row ? EMB_RECORD_SET : EMB_RECORD_DELETE,
                         .dtype = EMB_U8,
                         .parts = {[EMB_PART_IDS] = {(const char *)&id, sizeof id},
                                   [EMB_PART_VALUES] = {row, row ? EMB_PREDICTOR_ROW_BYTES : 0}}};
    return emb_table_write(call->session, shelf, &record, result);
}

/* With writers excluded, what it checks still holds when it writes. */
static emb_status change(emb_call *call, const char *row, int64_t *result)
{
    emb_session *session = call->session;
    emb_store_exclude(session);
    session->journal_position = EMB_JOURNAL_END;
    emb_status status = row ? emb_store_create(session, emb_bytes_of(EMB_PREDICTOR_TABLE),
                                               emb_bytes_of(EMB_PREDICTOR_OPTIONS))
                            : EMB_OK;
    emb_table *shelf = status == EMB_OK ? find_shelf(session) : NULL;
    if (shelf)
        status = write_row(call, shelf, row, result);
    emb_table_release(shelf);
    emb_store_admit(session);
    return status;
}

static emb_status keep(emb_job *job)
{
    emb_call *call = job->call;
    char *row = emb_call_take(call, EMB_PREDICTOR_ROW_BYTES, 1);
    if (!row)
        return EMB_OOM;
    int64_t unused;
    EMB_TRY(emb_predictor_pack(emb_arg(call, &emb_param_predictor), emb_arg(call, &program), row,
                               &call->session->error));
    EMB_TRY(change(call, row, &unused));
    return emb_reply_ok(call->reply);
}

static emb_status prepare(emb_call *call)
{
    if (emb_name_check(emb_arg(call, &emb_param_predictor), &call->session->error) != EMB_OK)
        return emb_error_prefix(&call->session->error, "a predictor is named like a table");
    return emb_job_run(call, emb_arg(call, &program), keep);
}

static emb_status drop(emb_call *call)
{
    int64_t existed = 0;
    EMB_TRY(change(call, NULL, &existed));
    return emb_reply_integer(call->reply, existed);
}

static int by_name(const void *one, const void *other)
{
    return strncmp(*(const char *const *)one, *(const char *const *)other, EMB_MAX_NAME_BYTES + 1);
}

static emb_status list(emb_call *call)
{
    emb_table *shelf = find_shelf(call->session);
    emb_piece piece = {0};
    uint64_t cursor = 0;
    emb_status status = EMB_OK;
    if (shelf) {
        size_t most = EMB_MIN(emb_table_counter(shelf, EMB_COUNT_ROWS) + 16, EMB_MAX_PREDICTORS);
        emb_call_expect_work(call, most, EMB_PREDICTOR_ROW_BYTES, false);
        status = emb_table_scan(call->session, shelf, &cursor, most, false, &piece);
    }
    emb_table_release(shelf);
    EMB_TRY(status);
    const char **rows = emb_call_take(call, piece.count, sizeof *rows);
    if (!rows)
        return EMB_OOM;
    for (size_t i = 0; i < piece.count; i++)
        rows[i] = (const char *)piece.columns[EMB_COLUMN_VALUES] + i * EMB_PREDICTOR_ROW_BYTES;
    qsort(rows, piece.count, sizeof *rows, by_name);
    emb_reply_array(call->reply, piece.count);
    for (size_t i = 0; i < piece.count; i++)
        emb_reply_bulk(call->reply, emb_predictor_name(rows[i]));
    return EMB_OK;
}

static void reply_names(emb_reply *reply, const char *key, const emb_names *names)
{
    size_t count = 0;
    for (const emb_name *name = names->first; name; name = name->next)
        count += !name->is_used;
    emb_reply_text(reply, key);
    emb_reply_array(reply, count);
    for (const emb_name *name = names->first; name; name = name->next)
        if (!name->is_used)
            emb_reply_bulk(reply, name->text);
}

static emb_status describe(emb_call *call)
{
    emb_bytes text;
    emb_program parsed;
    EMB_TRY(emb_arg_predictor(call, &text));
    EMB_TRY(emb_program_parse(text, &call->session->scratch, &parsed, &call->session->error));
    emb_reply_map(call->reply, 4);
    reply_names(call->reply, "inputs", &parsed.inputs);
    reply_names(call->reply, "outputs", &parsed.statements);
    reply_names(call->reply, "tables", &parsed.tables);
    emb_reply_text(call->reply, "program");
    return emb_reply_bulk(call->reply, text);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.PREPARE",
     .run = prepare,
     .flags = EMB_WRITES | EMB_NEEDS_MEMORY,
     .params = EMB_PARAMS(&emb_param_predictor, &program),
     .summary = "Check a program and store it under a name, in place of any that has it.",
     .details =
         "Its tables must exist. It finds them by name at each run, and shapes are checked then.",
     .reply = "`OK`"},
    {.name = "EMB.PREDICTOR LIST",
     .run = list,
     .flags = EMB_READS,
     .summary = "List the predictors.",
     .reply = "their names, sorted"},
    {.name = "EMB.PREDICTOR DESCRIBE",
     .run = describe,
     .flags = EMB_READS,
     .params = EMB_PARAMS(&emb_param_predictor),
     .summary = "Tell what a predictor takes and gives.",
     .reply = "a map: the names of its `inputs`, `outputs` and `tables`, and its `program`"},
    {.name = "EMB.PREDICTOR DROP",
     .run = drop,
     .flags = EMB_WRITES,
     .params = EMB_PARAMS(&emb_param_predictor),
     .summary = "Delete a predictor.",
     .reply = "1 if it existed, else 0"},
    {0},
};

const emb_command_group emb_predictor_commands = {"Predictors", commands};

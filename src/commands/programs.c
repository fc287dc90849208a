#include "commands/programs.h"

#include "store/query.h"

enum { BLOB_INPUT_WORDS = 5, LONG_WORK = 4 * 1000 * 1000, LONG_PROGRAM_BYTES = 4096 };

static ptrdiff_t count_of(emb_bytes word, char wanted)
{
    const char *end = word.data + word.size;
    ptrdiff_t count = 0;
    for (const char *at = word.data; (at = memchr(at, wanted, (size_t)(end - at))); at++)
        count++;
    return count;
}

/* The words of the next input: a blob's may look like anything, and a literal that redis-cli split
 * goes on until its brackets close. */
static size_t input_words(const emb_bytes *words, size_t count)
{
    if (count > 1 && emb_bytes_is(words[1], "BLOB"))
        return EMB_MIN(count, BLOB_INPUT_WORDS);
    size_t taken = 1;
    for (ptrdiff_t open = 0; taken < count && (taken == 1 || open > 0); taken++)
        open += count_of(words[taken], '[') - count_of(words[taken], ']');
    return taken;
}

static const emb_param input_name = {.name = "name"};
static const emb_param literal = {.name = "literal"};
static const emb_param dtype = {.name = "dtype"};
static const emb_param shape = {.name = "shape"};
static const emb_param packed = {.name = "bytes"};
static const emb_param blob = {.name = "blob",
                               .token = "BLOB",
                               .type = EMB_PARAM_BLOCK,
                               .children = EMB_PARAMS(&dtype, &shape, &packed)};
static const emb_param input_value = {
    .name = "value", .type = EMB_PARAM_ONEOF, .children = EMB_PARAMS(&literal, &blob)};

const emb_param emb_param_predictor = {.name = "predictor"};
const emb_param emb_param_inputs = {.name = "input",
                                    .type = EMB_PARAM_BLOCK,
                                    .optional = true,
                                    .multiple = true,
                                    .children = EMB_PARAMS(&input_name, &input_value),
                                    .item_words = input_words};

static emb_status read_blob(emb_span words, emb_value *value, emb_error *error)
{
    if (words.count != BLOB_INPUT_WORDS - 2)
        return emb_fail(error, EMB_ERR, "expected a dtype, a shape and bytes after BLOB");
    *value = (emb_value){.data = words.words[2].data};
    EMB_TRY(emb_dtype_parse(words.words[0], &value->dtype, error));
    EMB_TRY(emb_dims_parse(words.words[1], &value->dims, error));
    size_t bytes = emb_row_bytes(value->dtype, emb_dims_count(&value->dims, 0));
    if (value->dtype != EMB_Q8 && words.words[2].size != bytes)
        return emb_fail(error, EMB_ERR, "expected %zu bytes for %s of shape %s, got %zu", bytes,
                        emb_dtypes[value->dtype].name, EMB_DIMS(&value->dims), words.words[2].size);
    return EMB_OK;
}

/* `words` are those after the name. */
static emb_status read_input(emb_call *call, emb_span words, emb_value *value)
{
    emb_error *error = &call->session->error;
    if (words.count == 0)
        return emb_fail(error, EMB_ERR, "expected a value after the name");
    bool is_blob = emb_bytes_is(*words.words, "BLOB");
    emb_call_expect_work(call, 1, emb_span_bytes(words) / 4, !is_blob);
    if (is_blob)
        return read_blob((emb_span){words.words + 1, words.count - 1}, value, error);
    emb_bytes text;
    EMB_TRY(emb_span_join(call, words, &text));
    return emb_value_parse(text, &call->session->scratch, value, error);
}

static emb_status bind_inputs(emb_job *job)
{
    emb_error *error = &job->call->session->error;
    emb_span rest = emb_arg_span(job->call, &emb_param_inputs);
    while (rest.count > 0) {
        size_t taken = input_words(rest.words, rest.count);
        emb_value value;
        if (!emb_names_get(&job->program.inputs, *rest.words, "an input", error))
            return EMB_ERR;
        if (read_input(job->call, (emb_span){rest.words + 1, taken - 1}, &value) != EMB_OK)
            return emb_error_prefix(error, "input %s", EMB_QUOTE(*rest.words));
        EMB_TRY(emb_program_bind(&job->program, *rest.words, &value, error));
        rest = (emb_span){rest.words + taken, rest.count - taken};
    }
    return EMB_OK;
}

static emb_status find_tables(emb_job *job)
{
    emb_session *session = job->call->session;
    uint64_t names_seen = 0;
    for (emb_name *name = job->program.tables.first; name; name = name->next) {
        emb_table *table;
        if (emb_store_find(session, name->text, &table) != EMB_OK) {
            const emb_name *input = emb_names_find(&job->program.inputs, name->text);
            return input
                       ? emb_error_prefix(&session->error, "to index an input, use split(x, 0, i)")
                       : session->error.code;
        }
        const emb_row_recipe *recipe = &emb_table_created(table)->recipe;
        name->table = table;
        name->value = (emb_value){.dtype = recipe->dtype, .dims = {1, {recipe->dim}}};
        /* Renames that show together must not leave a program with half of each model. */
        session->outdated = name != job->program.tables.first && session->names_seen != names_seen;
        if (session->outdated)
            return EMB_NOTABLE;
        names_seen = session->names_seen;
    }
    return EMB_OK;
}

static emb_status read_rows(void *session, void *table, emb_read *read)
{
    return emb_table_read(session, table, read);
}

emb_status emb_job_run(emb_call *call, emb_bytes text, emb_status (*work)(emb_job *job))
{
    emb_session *session = call->session;
    emb_status status;
    if (text.size > LONG_PROGRAM_BYTES)
        emb_session_will_block(session);
    do {
        emb_job job = {.call = call,
                       .graph = {.scratch = &session->scratch,
                                 .error = &session->error,
                                 .read = read_rows,
                                 .context = session}};
        session->outdated = false;
        EMB_TRY(emb_program_parse(text, &session->scratch, &job.program, &session->error));
        EMB_TRY(bind_inputs(&job));
        status = find_tables(&job);
        if (status == EMB_OK)
            status = work(&job);
        for (const emb_name *name = job.program.tables.first; name; name = name->next)
            emb_table_release(name->table);
    } while (status != EMB_OK && session->outdated);
    return status;
}

emb_status emb_job_plan(emb_job *job)
{
    EMB_TRY(emb_graph_plan(&job->graph));
    if (job->graph.work > LONG_WORK)
        emb_session_will_block(job->call->session);
    return EMB_OK;
}

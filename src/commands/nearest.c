/* The command that finds a row's or a vector's neighbours. */
#include "store/nearest.h"
#include "commands/groups.h"
#include "commands/operands.h"
#include "store/query.h"
#include "tensor/literal.h"
#include "tensor/scalar.h"

static const emb_param most = {.name = "k", .type = EMB_PARAM_INTEGER};
static const emb_param by_id = {.name = "id", .token = "ID", .type = EMB_PARAM_INTEGER};
static const emb_param by_vector = {.name = "vector", .token = "VECTOR", .multiple = true};
static const emb_param by_blob = {.name = "queries", .token = "BLOB"};
static const emb_param query = {.name = "ID, VECTOR or BLOB",
                                .type = EMB_PARAM_ONEOF,
                                .children = EMB_PARAMS(&by_id, &by_vector, &by_blob)};
static const emb_param cosine = {.name = "cosine", .token = "COSINE", .type = EMB_PARAM_TOKEN};
static const emb_param dot = {.name = "dot", .token = "DOT", .type = EMB_PARAM_TOKEN};
static const emb_param distance = {.name = "l2", .token = "L2", .type = EMB_PARAM_TOKEN};
static const emb_param metric = {
    .name = "COSINE, DOT or L2",
    .token = "METRIC",
    .type = EMB_PARAM_ONEOF,
    .optional = true,
    .children = EMB_PARAMS(&cosine, &dot, &distance),
    .summary =
        "`COSINE` unless given. `L2` is the squared distance, so there the least comes first."};

static emb_status read_blob(emb_call *call, emb_matrix given, emb_search *search)
{
    emb_error *error = &call->session->error;
    const emb_dtype work = given.dtype;
    emb_bytes blob = emb_arg(call, &by_blob);
    EMB_TRY(emb_arg_dtype(call, work, false, &given.dtype));
    size_t row_bytes = emb_row_bytes(given.dtype, given.dim);
    if (blob.size % row_bytes != 0)
        return emb_fail(error, EMB_ERR,
                        "expected queries of %zu bytes each (%zu %s values), got %zu bytes",
                        row_bytes, given.dim, emb_dtypes[given.dtype].name, blob.size);
    given.data = blob.data;
    search->query_count = given.count = blob.size / row_bytes;
    emb_call_expect_work(call, given.count, given.dim, false);
    void *converted = emb_call_take(call, given.count, emb_row_bytes(work, given.dim));
    search->queries = converted;
    return converted ? emb_matrix_convert(given, work, EMB_FRACTIONS_ROUNDED, converted, error)
                     : EMB_OOM;
}

/* From an id or a text vector. */
static emb_status read_one(emb_call *call, emb_matrix wanted, int64_t *id, emb_search *search)
{
    emb_error *error = &call->session->error;
    if (emb_arg_given(call, &emb_param_as))
        return emb_fail(error, EMB_ERR, "AS needs BLOB");
    void *values = emb_call_take(call, 1, emb_row_bytes(wanted.dtype, wanted.dim));
    if (!values)
        return EMB_OOM;
    search->queries = values;
    search->query_count = 1;
    if (emb_arg_given(call, &by_id)) {
        EMB_TRY(emb_id_parse(emb_arg(call, &by_id), id, error));
        search->excluded = id;
        return emb_table_read(call->session, call->table,
                              &(emb_read){.ids = {id, 1}, .rows = values, .dtype = wanted.dtype});
    }
    emb_span words = emb_arg_span(call, &by_vector);
    emb_bytes text;
    EMB_TRY(emb_span_next_vector(call, &words, &text));
    if (words.count > 0)
        return emb_fail(error, EMB_ERR, "expected an option after the vector, got %s",
                        EMB_QUOTE(*words.words));
    return emb_vector_parse(text, wanted.dtype, wanted.dim, values, error);
}

static emb_status reply_blobs(emb_call *call, const emb_search *search, emb_dtype work)
{
    int64_t *ids = emb_call_take(call, search->found, sizeof *ids);
    char *scores = emb_call_take(call, search->found, sizeof(double));
    if (!ids || !scores)
        return EMB_OOM;
    emb_reply_array(call->reply, search->query_count);
    for (size_t i = 0; i < search->query_count; i++) {
        const emb_neighbour *best = search->neighbours + i * search->room;
        for (size_t rank = 0; rank < search->found; rank++) {
            ids[rank] = best[rank].id;
            emb_real_store(work, scores, rank, best[rank].score);
        }
        emb_reply_array(call->reply, 2);
        emb_reply_bulk(call->reply, (emb_bytes){(const char *)ids, search->found * sizeof *ids});
        emb_reply_bulk(call->reply, (emb_bytes){scores, emb_row_bytes(work, search->found)});
    }
    return EMB_OK;
}

static emb_status reply_text(emb_reply *reply, const emb_search *search, emb_dtype work)
{
    emb_reply_array(reply, 2 * search->found);
    for (size_t rank = 0; rank < search->found; rank++) {
        char digits[EMB_NUMBER_BYTES];
        emb_reply_integer(reply, search->neighbours[rank].id);
        reply->ops->real(reply, (emb_bytes){digits, emb_float_format(search->neighbours[rank].score,
                                                                     work, digits)});
    }
    return EMB_OK;
}

static emb_status topk(emb_call *call)
{
    const emb_row_recipe *recipe = &emb_table_created(call->table)->recipe;
    const emb_dtype_info *stored = &emb_dtypes[recipe->dtype];
    if (!stored->is_float)
        return emb_fail(&call->session->error, EMB_ERR,
                        "expected a table of floats or q8, got one of %s", stored->name);
    int64_t k = 0;
    int64_t id;
    EMB_TRY(emb_arg_integer(call, &most, 0, INT64_MAX, &k));
    emb_search search = {.k = (size_t)k,
                         .metric = emb_arg_given(call, &dot)        ? EMB_METRIC_DOT
                                   : emb_arg_given(call, &distance) ? EMB_METRIC_L2
                                                                    : EMB_METRIC_COSINE};
    bool is_blob = emb_arg_given(call, &by_blob);
    emb_matrix wanted = {.dtype = stored->work, .dim = recipe->dim};
    EMB_TRY(is_blob ? read_blob(call, wanted, &search) : read_one(call, wanted, &id, &search));
    EMB_TRY(emb_table_nearest(call->session, call->table, &search));
    return is_blob ? reply_blobs(call, &search, stored->work)
                   : reply_text(call->reply, &search, stored->work);
}

static const emb_command_spec commands[] = {
    {.name = "EMB.TOPK",
     .run = topk,
     .flags = EMB_READS | EMB_USES_TABLE,
     .params = EMB_PARAMS(&emb_param_table, &most, &query, &metric, &emb_param_as),
     .summary = "Find the k rows nearest to a row or a vector, exactly.",
     .details = "The best comes first, and of equals the lower id. `ID` reads its row as "
                "`EMB.PEEK` does, and leaves it out of the result. "
                "Packed queries and scores are f32, or f64 for an f64 table; `AS` names another "
                "dtype for the queries.",
     .reply =
         "`id score id score ...`; with `BLOB`, a pair of blobs `[ids, scores]` for each query"},
    {0},
};

const emb_command_group emb_search_commands = {"Nearest neighbours", commands};

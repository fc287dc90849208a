/* The commands that build a table out of sight. */
#include "commands/groups.h"
#include "commands/operands.h"
#include "commands/transfer.h"
#include "store/query.h"
#include "store/staging.h"

static const emb_param options = {.name = "options"};
static const emb_param outline = {.name = "outline"};
static const emb_param staged = {.name = "staged", .type = EMB_PARAM_KEY};
static const emb_param columns = {.name = "column", .multiple = true};
static const emb_param rows = {.name = "n",
                               .token = "ROWS",
                               .type = EMB_PARAM_INTEGER,
                               .optional = true,
                               .summary = "How many rows will come, to size the index once."};

void emb_holdings_release(emb_holdings *holdings, emb_session *session)
{
    emb_dump_end(holdings);
    if (holdings->staged)
        emb_staged_drop(session, emb_staged_name_of(holdings->token, 0).text);
    *holdings = (emb_holdings){0};
}

/* It is random, so that a client that reconnects never finds another's table under its own name. */
static emb_status draw_name(emb_call *call, emb_staged_name *name)
{
    emb_holdings *holdings = call->holdings;
    if (!holdings->staged)
        EMB_TRY(emb_staged_token(&holdings->token, &call->session->error));
    *name = emb_staged_name_of(holdings->token, ++holdings->staged);
    return EMB_OK;
}

static emb_status check_staged(emb_call *call)
{
    emb_bytes name = emb_arg(call, &staged);
    if (!emb_name_is_staged(name))
        return emb_fail(&call->session->error, EMB_ERR, "expected a staged table, got %s",
                        EMB_QUOTE(name));
    return EMB_OK;
}

static emb_status create(emb_call *call)
{
    emb_session *session = call->session;
    emb_bytes meant = emb_arg(call, &emb_param_table);
    int64_t expected = 0;
    emb_spec spec;
    emb_staged_name name;
    char resolved[EMB_SPEC_TEXT_BYTES];
    EMB_TRY(emb_arg_integer(call, &rows, 0, INT64_MAX, &expected));
    EMB_TRY(emb_name_check(meant, &session->error));
    EMB_TRY(emb_spec_parse(meant, emb_arg(call, &options), &spec, &session->error));
    EMB_TRY(draw_name(call, &name));
    emb_spec_format(&spec, resolved);
    EMB_TRY(emb_store_create(session, emb_bytes_of(name.text), emb_bytes_of(resolved)));
    emb_table *table;
    if (expected && emb_store_find(session, emb_bytes_of(name.text), &table) == EMB_OK) {
        emb_call_expect_work(call, (size_t)EMB_MIN(expected, INT32_MAX), 0, false);
        /* Only a hint: a lack of memory shows when the rows come. */
        (void)emb_table_expect(session, table, (size_t)expected);
        emb_table_release(table);
    }
    return emb_reply_text(call->reply, name.text);
}

static emb_status image(emb_call *call)
{
    emb_staged_name name;
    EMB_TRY(draw_name(call, &name));
    emb_session_will_block(call->session);
    EMB_TRY(emb_store_adopt(call->session, emb_bytes_of(name.text), emb_arg(call, &outline)));
    return emb_reply_text(call->reply, name.text);
}

static emb_status add(emb_call *call)
{
    emb_span given = emb_arg_span(call, &columns);
    EMB_TRY(check_staged(call));
    emb_call_expect_work(call, given.words[0].size / sizeof(int64_t),
                         emb_table_created(call->table)->recipe.dim, false);
    EMB_TRY(emb_staged_add(call->session, call->table, given.words, given.count));
    return emb_reply_ok(call->reply);
}

static emb_status apply(emb_call *call)
{
    EMB_TRY(check_staged(call));
    EMB_TRY(
        emb_staged_apply(call->session, emb_arg(call, &staged), emb_arg(call, &emb_param_table)));
    return emb_reply_ok(call->reply);
}

enum { STAGES = EMB_WRITES | EMB_NEEDS_MEMORY | EMB_NOT_IN_MULTI };

static const emb_command_spec commands[] = {
    {.name = "EMB.STAGE CREATE",
     .run = create,
     .flags = STAGES,
     .params = EMB_PARAMS(&emb_param_table, &options, &rows),
     .summary = "Create a table that stays out of sight until it is renamed.",
     .details =
         "`options` are those of `EMB.CREATE`, as one argument, and `table` is the name that "
         "the default seed comes from. Fill it as any other, then give it a name with "
         "`EMB.RENAME`. Until then it is not listed, and it is dropped when this connection "
         "closes or the server restarts. Names that begin with `" EMB_STAGED_PREFIX
         "` are kept for such tables.",
     .reply = "the staged table's name"},
    {.name = "EMB.STAGE IMAGE",
     .run = image,
     .flags = STAGES,
     .params = EMB_PARAMS(&outline),
     .summary = "The same, from the outline that `EMB.DUMP BEGIN` gave.",
     .reply = "the staged table's name"},
    {.name = "EMB.STAGE ADD",
     .run = add,
     .flags = STAGES | EMB_USES_TABLE,
     .params = EMB_PARAMS(&staged, &columns),
     .summary = "Add rows to a staged table, as `EMB.DUMP NEXT` gave them.",
     .reply = "`OK`"},
    {.name = "EMB.STAGE APPLY",
     .run = apply,
     .flags = STAGES,
     .params = EMB_PARAMS(&staged, &emb_param_table),
     .summary = "Set a staged table's rows in another table, all or none, and drop it.",
     .details = "It is one `EMB.MSET` of any size, and needs memory for a copy of the rows.",
     .reply = "`OK`"},
    {0},
};

const emb_command_group emb_stage_commands = {"Moving a table in", commands};

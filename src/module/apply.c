/* EMB.APPLY: the changes that come from a primary, the AOF or a slot migration. */
#include "module/module.h"
#include "store/query.h"
#include "store/staging.h"

/* Tables are numbered anew by each process, so a record goes by its key alone. */
static emb_status apply_record(emb_visit *visit, emb_bytes key, emb_span pieces)
{
    emb_session *session = &visit->session;
    emb_record record;
    emb_table *table;
    EMB_TRY(emb_record_assemble(pieces.words, pieces.count, &record, &session->error));
    EMB_TRY(emb_visit_borrow(visit, key));
    if (record.kind == EMB_RECORD_ADOPT)
        return emb_store_adopt(session, key, record.parts[EMB_PART_VALUES]);
    if (record.kind == EMB_RECORD_CREATE)
        return emb_store_create(session, key, record.parts[EMB_PART_OPTIONS]);
    if (record.kind == EMB_RECORD_RENAME)
        EMB_TRY(emb_visit_borrow(visit, record.parts[EMB_PART_NAME]));
    EMB_TRY(emb_store_find(session, key, &table));
    record.table = emb_table_number(table);
    emb_table_release(table);
    return emb_store_replay(session, &record);
}

static emb_status apply(emb_visit *visit, host_string **given, int count)
{
    emb_session *session = &visit->session;
    emb_span args;
    emb_table *table;
    emb_status status;
    EMB_TRY(emb_module_words(session, given + 1, count - 1, &args));
    emb_bytes key = args.words[0], kind = args.words[1];
    if (emb_bytes_is(kind, EMB_APPLY_NOTHING))
        return EMB_OK;
    if (emb_bytes_is(kind, EMB_APPLY_RECORD) && args.count >= 3)
        return apply_record(visit, key, (emb_span){args.words + 2, args.count - 2});
    EMB_TRY(emb_visit_borrow_as(visit, key, EMB_ANY_NAME));
    if (emb_bytes_is(kind, EMB_APPLY_IMAGE) && args.count == 3) {
        EMB_TRY(emb_module_restore(session, args.words[2], &table, &(size_t){0}));
        status = emb_store_publish(session, table, emb_bytes_of(EMB_ANY_NAME));
    } else if (emb_bytes_is(kind, EMB_APPLY_ROWS)) {
        EMB_TRY(emb_store_find(session, emb_bytes_of(EMB_ANY_NAME), &table));
        status = emb_staged_add(session, table, args.words + 2, args.count - 2);
    } else {
        return emb_fail(&session->error, EMB_ERR, "cannot apply %s: is the primary's module newer?",
                        EMB_QUOTE(kind));
    }
    emb_table_release(table);
    return status;
}

static bool is_trusted(host_context *context)
{
    /* Valkey's own test also covers the link over which a slot is imported. */
    return host.GetContextFlags(context) & HOST_FROM_PRIMARY ||
           host.GetClientId(context) == HOST_AOF_CLIENT ||
           (host.MustObeyClient && host.MustObeyClient(context));
}

int emb_module_obey(host_context *context, host_string **words, int count)
{
    if (!is_trusted(context) || count < 3)
        return host.ReplyWithError(context,
                                   "NOPERM " EMB_APPLY " comes only from a primary or AOF");
    emb_visit *visit = emb_visit_begin(context);
    (void)emb_reply_ok(emb_module_reply_begin());
    emb_status status = apply(visit, words, count);
    if (status == EMB_OK)
        host.ReplicateVerbatim(context);
    else
        host.Log(context, "warning", "table %s now differs from its source: %s",
                 EMB_QUOTE(host_bytes(words[1])), visit->session.error.message);
    emb_module_reply_end(context, status, &visit->session.error);
    emb_visit_end(visit);
    return HOST_OK;
}

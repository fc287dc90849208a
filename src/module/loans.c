/* Lends the keys' tables to the store's catalog, and sends its journal to the replicas and AOF. */
#include "module/module.h"

/* A command with more words than that is text, and no word of it is a record's part. */
enum { EMPTY_KEY = 0, MOST_BLOB_WORDS = 32 };

typedef struct emb_loan {
    struct emb_loan *next;
    host_string *key;
    emb_bytes name;   /* in the catalog */
    emb_table *table; /* as the key holds it, or NULL */
} loan;

static emb_visit the_visit;

static host_string *user_name(host_context *context)
{
    if (host.GetContextFlags(context) & HOST_IN_SCRIPT)
        return host.GetCurrentUserName(context);
    return host.GetClientUserNameById(context, host.GetClientId(context));
}

/* A lookup may create rows only for a user who could set them. Another module has no user. */
static bool user_may_write(const emb_visit *visit)
{
    host_string *name = user_name(visit->context);
    if (!name)
        return true;
    host_user *user = host.GetModuleUserFromUserName(name);
    /* Redis 8 counts the words too. Any will do for the id and the vector. */
    host_string *words[] = {host.CreateString(NULL, "EMB.MSET", strlen("EMB.MSET")), visit->key,
                            visit->key, visit->key};
    bool may = user && host.ACLCheckCommandPermissions(user, words, EMB_COUNT_OF(words)) == HOST_OK;
    if (user)
        host.FreeModuleUser(user);
    host.FreeString(NULL, words[0]);
    host.FreeString(visit->context, name);
    return may;
}

static host_string *word_that_is(const emb_visit *visit, struct iovec piece)
{
    for (int i = 0; i < EMB_MIN(visit->word_count, MOST_BLOB_WORDS); i++) {
        emb_bytes word = host_bytes(visit->words[i]);
        if (word.data == piece.iov_base && word.size == piece.iov_len)
            return visit->words[i];
    }
    return NULL;
}

/* Each piece is a word. The host passes on those that it has from the client without a copy. */
static void send_record(const emb_visit *visit, const emb_record *record)
{
    emb_encoded encoded;
    host_string *words[EMB_COUNT_OF(encoded.pieces)], *copies[EMB_COUNT_OF(encoded.pieces)];
    size_t copy_count = 0;
    emb_record_encode(record, &encoded);
    for (size_t i = 0; i < encoded.piece_count; i++) {
        struct iovec piece = encoded.pieces[i];
        words[i] = word_that_is(visit, piece);
        if (!words[i])
            words[i] = copies[copy_count++] =
                host.CreateString(NULL, piece.iov_base, piece.iov_len);
    }
    host.Replicate(visit->context, EMB_APPLY, "scv", visit->key, EMB_APPLY_RECORD, words,
                   encoded.piece_count);
    while (copy_count)
        host.FreeString(NULL, copies[--copy_count]);
}

static emb_status replicate(void *context, emb_session *session, const emb_record *record)
{
    emb_visit *visit = context;
    if (session != &visit->session)
        return EMB_OK;
    if (visit->key && visit->checks_user && !user_may_write(visit))
        return emb_fail(&session->error, EMB_NOPERM, "this user may only read the table");
    if (visit->key)
        send_record(visit, record);
    visit->has_recorded = true;
    return EMB_OK;
}

bool emb_module_open(void)
{
    emb_store *store = emb_store_new(&(emb_store_config){
        .region = {0, UINT64_MAX}, .shared = host_table_memory, .heap = host_table_memory});
    if (!store)
        return false;
    emb_store_set_journal(store, (emb_journal){.append = replicate, .context = &the_visit});
    the_visit.session = (emb_session){.store = store, .scratch.allocator = &host_plain_memory};
    return true;
}

emb_session emb_module_session(void)
{
    return (emb_session){.store = the_visit.session.store, .scratch.allocator = &host_plain_memory};
}

emb_visit *emb_visit_begin(host_context *context)
{
    the_visit.context = context;
    the_visit.word_count = 0;
    the_visit.checks_user = the_visit.has_recorded = false;
    the_visit.session.journal_position = 0;
    return &the_visit;
}

/* Takes over `key`. With no `alias`, the table is named for it. */
static emb_status lend(emb_visit *visit, host_string *key, const char *alias, emb_table *table)
{
    emb_session *session = &visit->session;
    emb_bytes name = alias ? emb_bytes_of(alias) : host_bytes(key);
    loan *added = emb_scratch_take(&session->scratch, 1, sizeof *added, &session->error);
    if (!added || (table && emb_store_publish(session, table, name) != EMB_OK)) {
        host.FreeString(NULL, key);
        return session->error.code;
    }
    *added = (loan){visit->loans, key, name, table};
    visit->loans = added;
    return EMB_OK;
}

static emb_table *table_at(host_key *key)
{
    return host.ModuleTypeGetType(key) == emb_module_type ? host.ModuleTypeGetValue(key) : NULL;
}

emb_status emb_visit_borrow_as(emb_visit *visit, emb_bytes key, const char *alias)
{
    for (const loan *each = visit->loans; each; each = each->next)
        if (emb_bytes_equal(host_bytes(each->key), key))
            return EMB_OK;
    host_string *name = host.CreateString(NULL, key.data, key.size);
    host_key *opened = host.OpenKey(visit->context, name, HOST_OPEN_READ);
    emb_table *table = table_at(opened);
    bool is_foreign = !table && host.KeyType(opened) != EMPTY_KEY;
    host.CloseKey(opened);
    if (!is_foreign)
        return lend(visit, name, alias, table);
    host.FreeString(NULL, name);
    return emb_fail(&visit->session.error, EMB_ERR,
                    "expected a table at the key %s, got another type", EMB_QUOTE(key));
}

emb_status emb_visit_borrow(emb_visit *visit, emb_bytes key)
{
    return emb_visit_borrow_as(visit, key, NULL);
}

static void borrow_scanned(host_context *context, host_string *name, host_key *key, void *status)
{
    (void)context;
    emb_table *table = table_at(key);
    emb_table *lent;
    emb_error unused;
    emb_bytes text = host_bytes(name);
    /* A scan can repeat a key, and the host's RENAME can give one a name that no table may have. */
    if (!table || *(emb_status *)status != EMB_OK || emb_name_check(text, &unused) != EMB_OK)
        return;
    if (emb_store_find(&the_visit.session, text, &lent) == EMB_OK)
        emb_table_release(lent);
    else
        *(emb_status *)status =
            lend(&the_visit, host.CreateString(NULL, text.data, text.size), NULL, table);
}

emb_status emb_visit_borrow_all(emb_visit *visit)
{
    emb_status status = EMB_OK;
    host_cursor *cursor = host.ScanCursorCreate();
    while (status == EMB_OK && host.Scan(visit->context, cursor, borrow_scanned, &status))
        continue;
    host.ScanCursorDestroy(cursor);
    return status;
}

static void hand_back(emb_visit *visit, const loan *lent)
{
    emb_table *table = NULL;
    if (emb_store_find(&visit->session, lent->name, &table) == EMB_OK)
        (void)emb_store_drop(&visit->session, lent->name);
    if (table == lent->table) {
        emb_table_release(table);
        return;
    }
    host_key *key = host.OpenKey(visit->context, lent->key, HOST_OPEN_WRITE);
    host.UnlinkKey(key); /* which frees a large table on another thread */
    if (table)
        host.ModuleTypeSetValue(key, emb_module_type, table);
    host.CloseKey(key);
}

void emb_visit_end(emb_visit *visit)
{
    bool has_changed = visit->has_recorded;
    visit->key = NULL;
    for (; visit->loans; visit->loans = visit->loans->next) {
        hand_back(visit, visit->loans);
        if (has_changed)
            host.SignalModifiedKey(visit->context, visit->loans->key);
        host.FreeString(NULL, visit->loans->key);
    }
    static emb_module_memory memory = {&the_visit.session.scratch, false};
    emb_module_recycle(visit->context, &memory);
}

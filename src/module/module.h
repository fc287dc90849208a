/* The engine as a module of Redis or Valkey. A table is the value of a key, which holds a pin on
 * it.
 *
 * The keyspace is the catalog. The store's own is empty between commands: a command borrows the
 * tables at its keys into it, runs its handler, and hands back what it then holds. So the host may
 * rename, move or free a key at will. All this happens on the host's main thread. */
#ifndef EMB_MODULE_MODULE_H
#define EMB_MODULE_MODULE_H

#include "commands/command.h"
#include "module/host.h"
#include "store/image.h"

/* What replicas and the AOF get in place of a command: EMB.APPLY key kind [bytes ...]. */
#define EMB_APPLY "EMB.APPLY"
#define EMB_APPLY_RECORD "RECORD" /* the pieces of an encoded record */
#define EMB_APPLY_IMAGE "IMAGE"   /* an outline, for an empty table */
#define EMB_APPLY_ROWS "ROWS"     /* the columns of a piece */
#define EMB_APPLY_NOTHING "NOTHING"

extern host_type *emb_module_type;

/* loans.c */

/* The work on some keys, from emb_visit_begin to emb_visit_end. There is one at a time. */
typedef struct emb_visit {
    emb_session session; /* first, so that the journal finds the rest */
    host_context *context;
    struct emb_loan *loans;
    host_string *key;    /* where records go to be replicated; NULL to keep them here */
    host_string **words; /* of the command, if it is a client's */
    int word_count;
    bool checks_user;  /* the host took the command for a read, so it checked no right to write */
    bool has_recorded; /* something changed */
} emb_visit;

/* Makes the store. False if there is no memory. */
bool emb_module_open(void);

/* A session for work that needs no catalog. Release its scratch. */
emb_session emb_module_session(void);

emb_visit *emb_visit_begin(host_context *context);

/* Puts the table at `key`, if there is one, in the catalog. Fails if the key holds another type. */
emb_status emb_visit_borrow(emb_visit *visit, emb_bytes key);

/* The same, but the catalog knows it as `alias`. A key may be one that no table could be called. */
emb_status emb_visit_borrow_as(emb_visit *visit, emb_bytes key, const char *alias);

/* The same for every table in the selected database. */
emb_status emb_visit_borrow_all(emb_visit *visit);

/* Sets each borrowed key to the table that now has its name, or deletes it. */
void emb_visit_end(emb_visit *visit);

/* memory.c */

/* A timer may come back to it, so it is static. */
typedef struct emb_module_memory {
    emb_scratch *scratch;
    bool awaits_trim;
} emb_module_memory;

/* Ends the life of what a command took. */
void emb_module_recycle(host_context *context, emb_module_memory *memory);

/* reply.c */

/* The host cannot take a reply back, so it gets this one only when the handler is done. */
emb_reply *emb_module_reply_begin(void);

/* Sends the reply, or else `error` if `status` is one. */
void emb_module_reply_end(host_context *context, emb_status status, const emb_error *error);

/* commands.c, image.c, sweeper.c. Those that give false have logged why. */

bool emb_module_add_commands(host_context *context);
bool emb_module_add_type(host_context *context);
void emb_module_start_sweeping(host_context *context);

/* Gives the host's strings as words, in the session's scratch. */
emb_status emb_module_words(emb_session *session, host_string **given, int count, emb_span *span);

/* A table's name wherever its key says enough. */
#define EMB_ANY_NAME "table"

/* Encodes an outline, with that name, into the session's scratch. */
emb_status emb_module_spell(emb_session *session, emb_outline outline, emb_bytes *encoded);

/* Decodes an outline, and gives the rows that it claims. The outline then claims only as many as it
 * is safe to make room for on its word. */
emb_status emb_module_decode(emb_session *session, emb_bytes encoded, emb_outline *outline,
                             size_t *rows);

/* Makes a pinned draft from an encoded outline, and gives the rows that it claims. */
emb_status emb_module_restore(emb_session *session, emb_bytes outline, emb_table **table,
                              size_t *rows);

/* apply.c */

host_handler emb_module_obey;

/* transfer.c */

extern const emb_command_group emb_transfer_commands;

#endif

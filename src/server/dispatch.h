/* Takes a request from its words to its reply: access, transactions, errors and statistics. */
#ifndef EMB_SERVER_DISPATCH_H
#define EMB_SERVER_DISPATCH_H

#include "server/connection.h"

void emb_dispatch(emb_connection *connection, emb_session *session, emb_span words);

/* Runs a command that has been let through, and leaves exactly one reply. */
void emb_execute(emb_connection *connection, emb_session *session, emb_entry *entry, emb_span args);

/* Call it before replies are sent. Waits until the writes behind them are as safe as promised; if
 * that fails, each of those replies becomes the error. */
void emb_confirm_writes(emb_connection *connection, emb_session *session);

emb_status emb_transaction_add(emb_connection *connection, emb_entry *entry, emb_span args,
                               emb_error *error);
void emb_transaction_end(emb_transaction *transaction);

#endif

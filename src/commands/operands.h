/* The parameters that commands on rows share, in their text and BLOB forms. */
#ifndef EMB_COMMANDS_OPERANDS_H
#define EMB_COMMANDS_OPERANDS_H

#include "commands/command.h"
#include "tensor/convert.h"

extern const emb_param emb_param_table;
extern const emb_param emb_param_ids;        /* id ... | BLOB ids */
extern const emb_param emb_param_slices;     /* id vector ... | BLOB ids rows */
extern const emb_param emb_param_packed_ids; /* the ids of any BLOB form */
extern const emb_param emb_param_as;
extern const emb_param emb_param_scale;
extern const emb_param emb_param_once;

/* Whether the ids or slices came in the BLOB form. The reply takes the same. */
bool emb_call_is_blob(const emb_call *call);

void *emb_call_take(emb_call *call, size_t count, size_t item_bytes);

/* Warns the front end if this much work would hold others up. */
void emb_call_expect_work(emb_call *call, size_t rows, size_t dim, bool as_text);

/* Refuses to give a table a staged table's name, since the next start would drop it. */
emb_status emb_call_check_new_name(emb_call *call, emb_bytes name);

/* What AS names, or else `usual`. */
emb_status emb_arg_dtype(emb_call *call, emb_dtype usual, bool as_text, emb_dtype *dtype);

emb_status emb_arg_ids(emb_call *call, emb_ids *ids);

/* Puts the slices in `record`, whose dtype is set. The store checks a blob's size and values. */
emb_status emb_arg_slices(emb_call *call, emb_record *record);

/* Of all its words, with a byte between them. */
size_t emb_span_bytes(emb_span span);

/* Takes the next vector from `span`, joining one that redis-cli split at its spaces. */
emb_status emb_span_next_vector(emb_call *call, emb_span *span, emb_bytes *text);

/* One or more words as one, with spaces between. */
emb_status emb_span_join(emb_call *call, emb_span pieces, emb_bytes *text);

/* The mark of a call that has ONCE. */
emb_status emb_arg_mark(emb_call *call, const emb_record *sent, emb_mark *mark);

/* Adds SCALE and ONCE, if given, and writes the record to the call's table. */
emb_status emb_call_write(emb_call *call, emb_record *record, int64_t *result);

/* Stores the initial value of each id that was not `found`, or counts that it could not. */
void emb_call_create_missing(emb_call *call, emb_ids ids, const uint8_t *found, size_t missing);

/* Refuses a reply of `count` text vectors if it could be over the limit. */
emb_status emb_call_allow_vectors(emb_call *call, size_t count, emb_dtype dtype, size_t dim);

/* Halves a page of `most` items until a reply may hold it, or only one is left. */
size_t emb_call_fit_page(emb_call *call, size_t most, size_t item_bytes);

/* Makes `rows` a copy in the dtype `to`, unless they are in it. */
emb_status emb_call_convert(emb_call *call, emb_matrix *rows, emb_dtype to);

/* Replies with an array of text vectors. */
emb_status emb_call_reply_vectors(emb_call *call, emb_matrix rows);

#endif

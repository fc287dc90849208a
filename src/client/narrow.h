/* Rows that the caller wants in a wider dtype than the table's travel as they are stored, and are
 * widened here, to the bits that the server would have sent. The server decides in each request,
 * since a swap may have given the table another dtype. */
#ifndef EMB_CLIENT_NARROW_H
#define EMB_CLIENT_NARROW_H

#include "client/client.h"

enum { EMB_ACCEPT_WORDS = 3 };

/* For a read of up to `most` rows as `dtype`: writes ACCEPT and its two words if that pays, and
 * returns how many. `digits` is room for a number. */
size_t emb_narrow_offer(const emb_table_handle *table, emb_dtype dtype, size_t most,
                        emb_bytes *words, char *digits);

/* Leaves `count` rows of `dtype` in the sink of such a read, or fails if it holds something else.
 */
emb_status emb_narrow_widen(const emb_table_handle *table, emb_dtype dtype, const emb_sink *sink,
                            size_t count);

#endif

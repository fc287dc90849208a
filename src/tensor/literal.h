/* Numbers and vectors as text. Nothing here depends on the locale or needs a closing NUL. */
#ifndef EMB_TENSOR_LITERAL_H
#define EMB_TENSOR_LITERAL_H

#include "tensor/dtype.h"

/* Room for any one formatted number, with a separator. */
enum { EMB_NUMBER_BYTES = 32 };

/* Any int64. Unsigned values up to 2^64-1 name the same 64 bits. */
emb_status emb_id_parse(emb_bytes text, int64_t *id, emb_error *error);

/* Decimal digits, from `min` to `max`. */
emb_status emb_integer_parse(emb_bytes text, int64_t min, int64_t max, int64_t *value,
                             emb_error *error);

/* A finite number. */
emb_status emb_real_parse(emb_bytes text, double *value, emb_error *error);

/* These write no NUL, and return the length. A real gets the fewest digits that read back. */
size_t emb_integer_format(int64_t value, char *out);
size_t emb_real_format(double value, char *out);

/* The same for a `value` of a float dtype. What is not finite comes out as nan, inf or -inf. */
size_t emb_float_format(double value, emb_dtype dtype, char *out);

/* Reads `[1,2.5,3]`, also without the brackets or with spaces for commas, as exactly `dim` values
 * of `dtype`, each rounded once. Refuses what the dtype cannot represent. Not for q8. */
emb_status emb_vector_parse(emb_bytes text, emb_dtype dtype, size_t dim, void *out,
                            emb_error *error);

/* Reads a list of up to `most` ids, spelled like a vector. It may be empty. Text of n bytes holds
 * at most (n + 1) / 2. */
emb_status emb_id_list_parse(emb_bytes text, size_t most, int64_t *ids, size_t *count,
                             emb_error *error);

/* The most that emb_vector_format writes. */
size_t emb_vector_text_bytes(emb_dtype dtype, size_t dim);

/* Writes `[1,2.5,3]` with the fewest digits that read back to the same bits of `dtype`, and no NUL.
 * Returns the length, though it may use all of that room. Not for q8. */
size_t emb_vector_format(const void *row, emb_dtype dtype, size_t dim, char *out);

#endif

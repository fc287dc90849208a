/* Borrowed runs of bytes, which may sit at any address and hold anything, NUL included. */
#ifndef EMB_BASE_BYTES_H
#define EMB_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "the wire and the files are used in place, which takes a 64-bit little-endian CPU");

#define EMB_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define EMB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define EMB_MAX(a, b) ((a) > (b) ? (a) : (b))
#define EMB_KIB ((size_t)1 << 10)
#define EMB_MIB ((size_t)1 << 20)
#define EMB_GIB ((size_t)1 << 30)

typedef struct emb_bytes {
    const char *data;
    size_t size;
} emb_bytes;

/* An int64 or a float wherever it happens to lie, such as in the middle of a request. */
typedef int64_t emb_packed_i64 __attribute__((aligned(1), may_alias));
typedef float emb_packed_f32 __attribute__((aligned(1), may_alias));

typedef struct emb_ids {
    const emb_packed_i64 *at;
    size_t count;
} emb_ids;

static inline emb_ids emb_ids_slice(emb_ids ids, size_t first, size_t most)
{
    return (emb_ids){ids.at + first, EMB_MIN(most, ids.count - first)};
}

static inline emb_bytes emb_bytes_of(const char *string)
{
    return (emb_bytes){string, strlen(string)};
}

static inline bool emb_bytes_equal(emb_bytes one, emb_bytes other)
{
    return one.size == other.size && (!one.size || memcmp(one.data, other.data, one.size) == 0);
}

/* Whether `text` is `keyword`, in any case. */
static inline bool emb_bytes_is(emb_bytes text, const char *keyword)
{
    /* Most words differ at once, whatever their case. */
    if (text.size && (text.data[0] | ' ') != (keyword[0] | ' '))
        return false;
    return text.size == strlen(keyword) && strncasecmp(text.data, keyword, text.size) == 0;
}

/* As isspace, but in any locale. */
static inline bool emb_is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline size_t emb_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

#endif

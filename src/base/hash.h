/* xxHash, for those who hash long runs of bytes. */
#ifndef EMB_BASE_HASH_H
#define EMB_BASE_HASH_H

/* For hash states that need no allocation. */
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>
/* Puts the CPU's widest vectors behind the same names. The hashes are the same. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#endif

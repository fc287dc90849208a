/* A store on the heap, whose allocations are counted and can be made to fail. */
#ifndef TESTS_HEAP_STORE_H
#define TESTS_HEAP_STORE_H

#include <stdlib.h>

#include "store/query.h"

typedef struct test_heap {
    emb_allocator allocator;
    size_t used_bytes;
    size_t limit_bytes;
    size_t countdown; /* when it reaches 0, that allocation fails */
} test_heap;

static void *test_take(void *context, size_t bytes)
{
    test_heap *heap = context;
    if ((heap->countdown && --heap->countdown == 0) || bytes > heap->limit_bytes - heap->used_bytes)
        return NULL;
    heap->used_bytes += bytes;
    void *memory;
    return posix_memalign(&memory, 64, bytes) == 0 ? memset(memory, 0, bytes) : NULL;
}

static void test_give(void *context, void *memory, size_t bytes)
{
    ((test_heap *)context)->used_bytes -= bytes;
    free(memory);
}

static inline emb_session test_session_open(test_heap *heap, size_t limit_bytes)
{
    *heap = (test_heap){{test_take, test_give, heap}, .limit_bytes = limit_bytes};
    emb_store_config config = {
        .region = {0, UINT64_MAX}, .shared = heap->allocator, .heap = heap->allocator};
    return (emb_session){.store = emb_store_new(&config), .scratch.allocator = &heap->allocator};
}

/* Replays a record as a log would: by way of its bytes. */
static inline emb_status test_replay(emb_session *session, const emb_record *record)
{
    emb_encoded encoded;
    emb_record_encode(record, &encoded);
    char *bytes = malloc(encoded.bytes);
    char *end = bytes;
    for (size_t i = 0; i < encoded.piece_count; i++)
        end = mempcpy(end, encoded.pieces[i].iov_base, encoded.pieces[i].iov_len);
    emb_record decoded;
    emb_status status =
        emb_record_decode((emb_bytes){bytes, encoded.bytes}, &decoded, &session->error);
    if (status == EMB_OK)
        status = emb_store_replay(session, &decoded);
    free(bytes);
    return status;
}

/* Returns the bytes that leaked. */
static inline size_t test_session_close(emb_session *session, const test_heap *heap)
{
    emb_scratch_release(&session->scratch);
    emb_store_free(session->store);
    return heap->used_bytes;
}

#endif

/* A queue of bytes in one piece of memory: added at the end, consumed from the start. */
#ifndef EMB_SERVER_BUFFER_H
#define EMB_SERVER_BUFFER_H

#include "base/scratch.h"

/* Start it as zeros, with `allocator` set. */
typedef struct emb_buffer {
    const emb_allocator *allocator;
    char *data;
    size_t start, end, capacity;
} emb_buffer;

/* Makes room for `bytes` more, which may move the contents. The time is linear over many calls. */
bool emb_buffer_grow(emb_buffer *buffer, size_t bytes);

/* Empties it and gives its memory back. */
void emb_buffer_release(emb_buffer *buffer);

static inline size_t emb_buffer_size(const emb_buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline size_t emb_buffer_room(const emb_buffer *buffer)
{
    return buffer->capacity - buffer->end;
}

static inline bool emb_buffer_reserve(emb_buffer *buffer, size_t bytes)
{
    return bytes <= emb_buffer_room(buffer) || emb_buffer_grow(buffer, bytes);
}

/* Into room that was reserved. */
static inline void emb_buffer_put(emb_buffer *buffer, const void *data, size_t bytes)
{
    if (bytes)
        memcpy(buffer->data + buffer->end, data, bytes);
    buffer->end += bytes;
}

static inline void emb_buffer_consume(emb_buffer *buffer, size_t bytes)
{
    buffer->start += bytes;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

#endif

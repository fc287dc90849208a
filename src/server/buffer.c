#include "server/buffer.h"

enum { SMALLEST_BYTES = 4096 };

bool emb_buffer_grow(emb_buffer *buffer, size_t bytes)
{
    size_t size = emb_buffer_size(buffer);
    size_t capacity = buffer->capacity;
    char *data = buffer->data;
    if (buffer->start < size || bytes > capacity - size) {
        capacity = EMB_MAX(size + EMB_MAX(bytes, size / 2), (size_t)SMALLEST_BYTES);
        data = buffer->allocator->take(buffer->allocator->context, capacity);
        if (!data)
            return false;
    }
    if (size)
        memcpy(data, buffer->data + buffer->start, size);
    if (data != buffer->data)
        emb_buffer_release(buffer);
    *buffer = (emb_buffer){buffer->allocator, data, 0, size, capacity};
    return true;
}

void emb_buffer_release(emb_buffer *buffer)
{
    if (buffer->data)
        buffer->allocator->give(buffer->allocator->context, buffer->data, buffer->capacity);
    *buffer = (emb_buffer){.allocator = buffer->allocator};
}

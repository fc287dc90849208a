/* The shared region: one large sparse memfd, handed out by a jemalloc arena.
 *
 * jemalloc's own metadata stays outside it. Freed memory is punched out of the file at once, and so
 * goes back to the kernel even while clients have it mapped. */
#ifndef EMB_SERVER_ARENA_H
#define EMB_SERVER_ARENA_H

#include "server/budget.h"
#include "view/layout.h"

typedef struct emb_arena emb_arena;

/* The calling thread becomes the one whose death tells readers that the server is gone. */
emb_status emb_arena_new(emb_budget *budget, emb_arena **arena, emb_error *error);

/* From that same thread: tells readers that the server is gone. */
void emb_arena_retire(emb_arena *arena);

/* Once it is retired, and nothing is allocated. */
void emb_arena_free(emb_arena *arena);

emb_region emb_arena_region(const emb_arena *arena);
emb_allocator emb_arena_allocator(emb_arena *arena);

/* A descriptor of the region that cannot write to it. The arena owns it. */
int emb_arena_reader_fd(const emb_arena *arena);

/* Call it about once a second. Gives back what late readers brought in by reading freed memory, and
 * what the heap has not used for a while. */
void emb_arena_tidy(emb_arena *arena);

#endif

#include "server/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

enum { PAGE_BYTES = 4096, LINE_BYTES = 64, IDLE_SWEEP_TICKS = 60 };

/* Request buffers are freed after each use, which costs nothing as long as jemalloc keeps them for
 * a moment, however large they are. */
__attribute__((visibility("default"))) const char *malloc_conf =
    "oversize_threshold:0,dirty_decay_ms:2000,muzzy_decay_ms:0";

struct emb_arena {
    extent_hooks_t hooks; /* first, so that a hook can find the rest */
    emb_budget *budget;
    emb_region region;
    int fd;
    int reader_fd;
    unsigned index;

    pthread_mutex_t lock;
    size_t handed_bytes; /* jemalloc has been given everything before this */
    uint8_t *committed;  /* a flag for each page: jemalloc is using it */
    int sweeps_due;
    unsigned ticks;
};

static bool punch(const emb_arena *arena, size_t offset, size_t bytes)
{
    return fallocate(arena->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)bytes) == 0;
}

static void mark(emb_arena *arena, size_t offset, size_t bytes, bool committed)
{
    pthread_mutex_lock(&arena->lock);
    memset(arena->committed + offset / PAGE_BYTES, committed, bytes / PAGE_BYTES);
    arena->sweeps_due = committed ? arena->sweeps_due : 2;
    pthread_mutex_unlock(&arena->lock);
}

/* jemalloc's hooks return false for success. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static void *on_alloc(extent_hooks_t *hooks, void *wanted, size_t bytes, size_t alignment,
                      bool *zero, bool *commit, unsigned index)
{
    emb_arena *arena = (emb_arena *)hooks;
    pthread_mutex_lock(&arena->lock);
    size_t offset = emb_round_up(arena->handed_bytes, alignment);
    bool fits = !wanted && offset <= arena->region.bytes && bytes <= arena->region.bytes - offset;
    arena->handed_bytes = fits ? offset + bytes : arena->handed_bytes;
    pthread_mutex_unlock(&arena->lock);
    if (!fits)
        return NULL;
    *zero = true;
    if (*commit)
        mark(arena, offset, bytes, true);
    return emb_region_at(arena->region, offset);
}

static bool on_commit(extent_hooks_t *hooks, void *extent, size_t extent_bytes, size_t offset,
                      size_t bytes, unsigned index)
{
    emb_arena *arena = (emb_arena *)hooks;
    mark(arena, (uintptr_t)extent - arena->region.base + offset, bytes, true);
    return false;
}

static bool on_decommit(extent_hooks_t *hooks, void *extent, size_t extent_bytes, size_t offset,
                        size_t bytes, unsigned index)
{
    emb_arena *arena = (emb_arena *)hooks;
    offset += (uintptr_t)extent - arena->region.base;
    if (!punch(arena, offset, bytes))
        return true;
    mark(arena, offset, bytes, false);
    return false;
}

static bool on_split(extent_hooks_t *hooks, void *extent, size_t bytes, size_t first_bytes,
                     size_t second_bytes, bool committed, unsigned index)
{
    return false;
}

static bool on_merge(extent_hooks_t *hooks, void *first, size_t first_bytes, void *second,
                     size_t second_bytes, bool committed, unsigned index)
{
    return false;
}

#pragma GCC diagnostic pop

static int flags_for(const emb_arena *arena, size_t bytes)
{
    size_t alignment = bytes >= EMB_HUGE_PAGE_BYTES ? EMB_HUGE_PAGE_BYTES : LINE_BYTES;
    return (int)MALLOCX_ARENA(arena->index) | MALLOCX_TCACHE_NONE | MALLOCX_ALIGN(alignment);
}

static void *take(void *context, size_t bytes)
{
    emb_arena *arena = context;
    int flags = flags_for(arena, bytes);
    if (!emb_budget_claim(arena->budget, EMB_FOR_ROWS, nallocx(bytes, flags)))
        return NULL;
    char *memory = mallocx(bytes, flags | MALLOCX_ZERO);
    if (!memory) {
        emb_budget_refund(arena->budget, EMB_FOR_ROWS, nallocx(bytes, flags));
        return NULL;
    }
    /* Huge pages make lookups faster and spare 511 faults each. A hole cannot be collapsed, hence
     * the touch. Where the kernel declines, small pages do. */
    size_t huge_bytes = bytes / EMB_HUGE_PAGE_BYTES * EMB_HUGE_PAGE_BYTES;
    for (size_t at = 0; at < huge_bytes; at += EMB_HUGE_PAGE_BYTES)
        ((volatile char *)memory)[at] = 0;
    if (huge_bytes)
        (void)madvise(memory, huge_bytes, MADV_COLLAPSE);
    return memory;
}

static void give(void *context, void *memory, size_t bytes)
{
    emb_arena *arena = context;
    int flags = flags_for(arena, bytes);
    dallocx(memory, flags);
    emb_budget_refund(arena->budget, EMB_FOR_ROWS, nallocx(bytes, flags));
}

static int control(unsigned index, const char *name, void *value, size_t bytes)
{
    char path[64];
    (void)snprintf(path, sizeof path, "arena.%u.%s", index, name);
    return mallctl(path, NULL, NULL, value, bytes);
}

static emb_status start_jemalloc(emb_arena *arena, emb_error *error)
{
    struct {
        extent_hooks_t *extent_hooks;
        bool metadata_use_hooks;
    } config = {&arena->hooks, false};
    size_t index_bytes = sizeof arena->index;
    ssize_t at_once = 0;
    size_t step_bytes = 64 * EMB_MIB;
    int code = mallctl("experimental.arenas_create_ext", &arena->index, &index_bytes, &config,
                       sizeof config);
    if (code == ENOENT) /* Before 5.3, jemalloc can only keep its metadata in the region too. */
        code = mallctl("arenas.create", &arena->index, &index_bytes, &config.extent_hooks,
                       sizeof(extent_hooks_t *));
    if (code || (code = control(arena->index, "dirty_decay_ms", &at_once, sizeof at_once)) ||
        (code = control(arena->index, "retain_grow_limit", &step_bytes, sizeof step_bytes)))
        return emb_fail(error, EMB_ERR, "cannot set up jemalloc's arena: %s", strerror(code));
    return EMB_OK;
}

static emb_status open_file(emb_arena *arena, emb_error *error)
{
    arena->fd = memfd_create("embstore", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", arena->fd);
    /* At its default mode, a reader could open its descriptor again for writing. */
    if (arena->fd < 0 || ftruncate(arena->fd, (off_t)arena->region.bytes) != 0 ||
        fcntl(arena->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
        fchmod(arena->fd, 0400) != 0 || (arena->reader_fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return emb_fail(error, EMB_ERR,
                        "cannot make %zu MiB of shared memory: %m. The server needs memfd_create, "
                        "/proc, and no limit on file size (ulimit -f) below three times maxmemory",
                        arena->region.bytes / EMB_MIB);
    return EMB_OK;
}

static emb_status map_file(emb_arena *arena, emb_error *error)
{
    if (emb_region_map(arena->fd, arena->region.bytes, true, &arena->region) &&
        (arena->committed = calloc(arena->region.bytes / PAGE_BYTES, 1)))
        return EMB_OK;
    return emb_fail(error, EMB_ERR,
                    "cannot map %zu MiB of address space for the tables: %m. Lower maxmemory, or "
                    "raise the limit on address space (ulimit -v)",
                    arena->region.bytes / EMB_MIB);
}

static void announce_life(const emb_arena *arena)
{
    emb_region_header *header = emb_region_at(arena->region, 0);
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&header->alive, &robust);
    pthread_mutexattr_destroy(&robust);
    pthread_mutex_lock(&header->alive);
}

emb_status emb_arena_new(emb_budget *budget, emb_arena **arena, emb_error *error)
{
    emb_arena *made = *arena = malloc(sizeof *made);
    if (!made)
        return emb_fail(error, EMB_OOM, "out of memory");
    /* jemalloc pads a large allocation by a page, so an aligned 2 MiB one takes 4 of address space.
     */
    *made = (emb_arena){
        .hooks = {.alloc = on_alloc,
                  .commit = on_commit,
                  .decommit = on_decommit,
                  .split = on_split,
                  .merge = on_merge},
        .budget = budget,
        .region.bytes = emb_round_up(3 * budget->limit_bytes + 256 * EMB_MIB, EMB_HUGE_PAGE_BYTES),
        .fd = -1,
        .reader_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .handed_bytes = EMB_HUGE_PAGE_BYTES};
    EMB_TRY(open_file(made, error));
    EMB_TRY(map_file(made, error));
    announce_life(made);
    return start_jemalloc(made, error);
}

void emb_arena_retire(emb_arena *arena)
{
    if (arena && arena->committed)
        pthread_mutex_unlock(&((emb_region_header *)emb_region_at(arena->region, 0))->alive);
}

void emb_arena_free(emb_arena *arena)
{
    if (!arena)
        return;
    if (arena->index)
        (void)control(arena->index, "destroy", NULL, 0);
    if (arena->region.base) {
        (void)punch(arena, 0, arena->region.bytes); /* an idle client may keep the file for long */
        munmap(emb_region_at(arena->region, 0), arena->region.bytes);
    }
    close(arena->fd);
    close(arena->reader_fd);
    free(arena->committed);
    free(arena);
}

emb_region emb_arena_region(const emb_arena *arena)
{
    return arena->region;
}

emb_allocator emb_arena_allocator(emb_arena *arena)
{
    return (emb_allocator){take, give, arena};
}

int emb_arena_reader_fd(const emb_arena *arena)
{
    return arena->reader_fd;
}

/* Punches the next run of unused pages from `page` on, and returns where it ends. */
static size_t sweep_from(emb_arena *arena, size_t page)
{
    size_t all_pages = arena->region.bytes / PAGE_BYTES;
    size_t handed = arena->handed_bytes / PAGE_BYTES;
    const uint8_t *flags = arena->committed;
    const uint8_t *first = page < handed ? memchr(flags + page, false, handed - page) : NULL;
    page = first ? (size_t)(first - flags) : handed;
    const uint8_t *end = memchr(flags + page, true, handed - page);
    size_t end_page = end ? (size_t)(end - flags) : all_pages;
    (void)punch(arena, page * PAGE_BYTES, (end_page - page) * PAGE_BYTES);
    return end_page;
}

void emb_arena_tidy(emb_arena *arena)
{
    (void)control(MALLCTL_ARENAS_ALL, "decay", NULL, 0);
    pthread_mutex_lock(&arena->lock);
    bool due = arena->sweeps_due > 0 || ++arena->ticks % IDLE_SWEEP_TICKS == 0;
    arena->sweeps_due -= arena->sweeps_due > 0;
    pthread_mutex_unlock(&arena->lock);
    for (size_t page = EMB_HUGE_PAGE_BYTES / PAGE_BYTES;
         due && page < arena->region.bytes / PAGE_BYTES;) {
        pthread_mutex_lock(&arena->lock);
        page = sweep_from(arena, page);
        pthread_mutex_unlock(&arena->lock);
    }
}

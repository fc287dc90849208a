#include "view/layout.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>

bool emb_region_map(int fd, uint64_t bytes, bool writable, emb_region *region)
{
    char *room = mmap(NULL, bytes + EMB_HUGE_PAGE_BYTES, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return false;
    size_t lead_bytes = -(uintptr_t)room % EMB_HUGE_PAGE_BYTES;
    char *base = mmap(room + lead_bytes, bytes, PROT_READ | (writable ? PROT_WRITE : 0),
                      MAP_SHARED | MAP_FIXED, fd, 0);
    if (base == MAP_FAILED) {
        int cause = errno;
        munmap(room, bytes + EMB_HUGE_PAGE_BYTES);
        errno = cause;
        return false;
    }
    if (lead_bytes)
        munmap(room, lead_bytes);
    munmap(base + bytes, EMB_HUGE_PAGE_BYTES - lead_bytes);
    /* A core dump would read, and so allocate, every hole. */
    (void)madvise(base, bytes, MADV_DONTDUMP);
    *region = (emb_region){(uintptr_t)base, bytes};
    return true;
}

bool emb_region_is_alive(emb_region region)
{
    /* A robust mutex begins with its futex word, which holds the owner's thread id. Locking it to
     * find out is not open to a reader, whose mapping is read-only. */
    const emb_region_header *header = emb_region_at(region, 0);
    unsigned word = (unsigned)__atomic_load_n(&header->alive.__data.__lock, __ATOMIC_ACQUIRE);
    return (word & FUTEX_TID_MASK) != 0 && (word & FUTEX_OWNER_DIED) == 0;
}

#include "client/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#include "client/process.h"

typedef struct mapping {
    struct mapping *next;
    dev_t device;
    ino_t inode;
    emb_region region;
    size_t users;
} mapping;

static mapping *mappings; /* under the process lock */

static emb_status cannot_map(uint64_t bytes, int cause, emb_error *error)
{
    return emb_fail(error, EMB_ERR, "cannot map the server's %zu MiB of address space (%s): %s",
                    bytes / EMB_MIB, strerror(cause),
                    cause == ENOMEM ? "raise `ulimit -v` or vm.max_map_count for this process, "
                                      "or lower the server's maxmemory"
                                    : "let this process map a memfd of the server, in its "
                                      "seccomp, SELinux or AppArmor policy");
}

static emb_status acquire(int descriptor, const struct stat *file, uint64_t bytes,
                          emb_region *region, emb_error *error)
{
    mapping *found = mappings;
    while (found && (found->device != file->st_dev || found->inode != file->st_ino))
        found = found->next;
    if (!found) {
        found = malloc(sizeof *found);
        if (!found || !emb_region_map(descriptor, bytes, false, region)) {
            emb_status status = cannot_map(bytes, errno, error);
            free(found);
            return status;
        }
        *found = (mapping){NULL, file->st_dev, file->st_ino, *region, 0};
        LL_PREPEND(mappings, found);
    }
    found->users++;
    *region = found->region;
    return EMB_OK;
}

emb_status emb_mapping_acquire(int descriptor, uint64_t bytes, emb_region *region, emb_error *error)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return emb_fail(error, EMB_ERR,
                        "the server's descriptor did not arrive: raise `ulimit -n`, and connect "
                        "to its own socket rather than a proxy");
    if (bytes == 0 || bytes % getpagesize() != 0 || bytes > (uint64_t)file.st_size)
        return emb_fail(error, EMB_ERR, "expected whole pages within a file of %zu bytes, got %zu",
                        (size_t)file.st_size, bytes);
    emb_process_lock();
    emb_status status = acquire(descriptor, &file, bytes, region, error);
    emb_process_unlock();
    return status;
}

void emb_mapping_release(emb_region region)
{
    mapping *found;
    emb_process_lock();
    LL_SEARCH_SCALAR(mappings, found, region.base, region.base);
    if (found && --found->users == 0) {
        LL_DELETE(mappings, found);
        munmap(emb_region_at(region, 0), region.bytes);
        free(found);
    }
    emb_process_unlock();
}

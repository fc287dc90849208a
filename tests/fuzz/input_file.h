/* Gives a fuzzer's input a path, for the readers that take one. */
#ifndef EMB_TESTS_FUZZ_INPUT_FILE_H
#define EMB_TESTS_FUZZ_INPUT_FILE_H

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each call replaces the one file. */
static inline emb_path input_file(const void *data, size_t size)
{
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("input", 0);
    if (ftruncate(fd, 0) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return emb_path_of("/proc/self/fd/%d", fd);
}

#endif

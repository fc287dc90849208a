/* A folder for each test, as its cmocka state, and ways to harm the files in it. */
#ifndef EMB_TESTS_PERSIST_TEMPORARY_H
#define EMB_TESTS_PERSIST_TEMPORARY_H

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "formats/file.h"

#include <cmocka.h>

#define TEST_IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

static inline int make_folder(void **state)
{
    static emb_path folder;
    folder = emb_path_of("/tmp/embstore-XXXXXX");
    *state = mkdtemp(folder.text);
    return *state == NULL;
}

static inline int remove_folder(void **state)
{
    emb_error error;
    return emb_path_remove(*state, &error) != EMB_OK;
}

static inline void overwrite(const char *path, uint64_t offset, emb_bytes data)
{
    int fd = open(path, O_WRONLY);
    assert_int_equal(pwrite(fd, data.data, data.size, (off_t)offset), data.size);
    close(fd);
}

/* False past the end of the file. */
static inline bool flip_bit(const char *path, uint64_t offset)
{
    char byte;
    int fd = open(path, O_RDONLY);
    bool within = pread(fd, &byte, 1, (off_t)offset) == 1;
    close(fd);
    if (within)
        overwrite(path, offset, (emb_bytes){&(char){(char)(byte ^ 1 << offset % 7)}, 1});
    return within;
}

#endif

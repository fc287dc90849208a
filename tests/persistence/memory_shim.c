/* Preloaded into the server by the tests, to make one allocation fail, whichever library asks for
 * it. The file $SHIM_COUNTDOWN holds a number that each one lowers; the one that reaches 0 fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic int64_t *countdown;

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("SHIM_COUNTDOWN");
    if (!path)
        return;
    int fd = open(path, O_RDWR);
    countdown = mmap(NULL, sizeof *countdown, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static _Thread_local bool exempt __attribute__((tls_model("initial-exec")));

/* ASan calls this as each thread starts, and aborts if it fails. The server never calls it. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attr)
{
    exempt = true;
    __typeof__(pthread_getattr_np) *real = dlsym(RTLD_NEXT, "pthread_getattr_np");
    int code = real(thread, attr);
    exempt = false;
    return code;
}

static bool fails(void)
{
    if (exempt || !countdown || *countdown <= 0 || atomic_fetch_sub(countdown, 1) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

#define FALLIBLE(name, parameters, arguments)                                                      \
    void *name parameters                                                                          \
    {                                                                                              \
        static __typeof__(name) *real;                                                             \
        if (!real)                                                                                 \
            real = dlsym(RTLD_NEXT, #name);                                                        \
        return fails() ? NULL : real arguments;                                                    \
    }

/* jemalloc's, which the tables come from. */
void *mallocx(size_t bytes, int flags);

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FALLIBLE(malloc, (size_t bytes), (bytes))
FALLIBLE(calloc, (size_t count, size_t bytes), (count, bytes))
FALLIBLE(realloc, (void *old, size_t bytes), (old, bytes))
FALLIBLE(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
FALLIBLE(mallocx, (size_t bytes, int flags), (bytes, flags))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

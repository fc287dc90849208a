#include "server/host.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"

/* The `index`th number in a small file; or -1 if there is none, as in a limit of "max". */
static int64_t number_in(const char *folder, const char *name, int index)
{
    char path[2 * PATH_MAX];
    char line[256] = "";
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    char *at = fgets(line, sizeof line, file);
    (void)fclose(file);
    int64_t number = -1;
    for (char *end; at && index-- >= 0; at = end) {
        number = strtoll(at, &end, 10);
        if (end == at)
            return -1;
    }
    return number;
}

static int64_t memory_limit(const char *group)
{
    return EMB_MAX(number_in(group, "memory.max", 0), number_in(group, "memory.limit_in_bytes", 0));
}

static int64_t cpu_limit(const char *group)
{
    int64_t quota =
        EMB_MAX(number_in(group, "cpu.max", 0), number_in(group, "cpu.cfs_quota_us", 0));
    int64_t period =
        EMB_MAX(number_in(group, "cpu.max", 1), number_in(group, "cpu.cfs_period_us", 0));
    return quota > 0 && period > 0 ? (quota + period - 1) / period : -1;
}

/* The lowest limit on any of our groups or their ancestors, in either version of cgroups. Inside a
 * container the full path may not exist, but its root is then the container's own group. */
static int64_t lowest(int64_t (*limit_of)(const char *group), int64_t least)
{
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[PATH_MAX];
    while (groups && fgets(line, sizeof line, groups)) {
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path)
            continue;
        char group[PATH_MAX + 32];
        (void)snprintf(group, sizeof group, "/sys/fs/cgroup/%s%s", controllers, path);
        while (strlen(group) >= strlen("/sys/fs/cgroup")) {
            int64_t limit = limit_of(group);
            least = limit > 0 ? EMB_MIN(limit, least) : least;
            *strrchr(group, '/') = '\0';
        }
    }
    if (groups)
        (void)fclose(groups);
    return least;
}

int64_t emb_host_cpus(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return lowest(cpu_limit, known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
}

int64_t emb_host_memory_bytes(void)
{
    return lowest(memory_limit, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

void emb_host_ask_for_turns(int64_t turn_us)
{
    /* The kernel's struct sched_attr, whose header clashes with older versions of <sched.h>. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = (uint64_t)turn_us * 1000;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int64_t emb_host_resident_bytes(void)
{
    return number_in("/proc/self", "statm", 1) * sysconf(_SC_PAGESIZE);
}

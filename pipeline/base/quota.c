/* This process's share of the machine's cores and memory. */
#include "pipeline/base/quota.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/base/array.h"
#include "pipeline/base/ranks.h"
#include "pipeline/base/system.h"

/* Number `field` of a limit file. A missing file, "max" and -1 all mean no limit. */
static double read_limit(const char *folder, const char *name, int field)
{
    char path[PATH_MAX + 32], line[64] = "", *at = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    long long number = 0;
    if (fgets(line, sizeof line, file))
        for (int i = 0; i <= field; i++)
            number = strtoll(at, &at, 10);
    fclose(file);
    return number > 0 ? (double)number : INFINITY;
}

/* A limit on any group above the process's own holds as well. Version 1 has a tree for each
 * controller and version 2 one for all; the files of the other version are simply not there. */
static void tighten(feed_quota *quota, char *folder, size_t root_length)
{
    for (;;) {
        double v2 = read_limit(folder, "cpu.max", 0) / read_limit(folder, "cpu.max", 1);
        double v1 =
            read_limit(folder, "cpu.cfs_quota_us", 0) / read_limit(folder, "cpu.cfs_period_us", 0);
        quota->cores = fmin(quota->cores, fmin(v1, v2));
        quota->bytes = fmin(quota->bytes, fmin(read_limit(folder, "memory.max", 0),
                                               read_limit(folder, "memory.limit_in_bytes", 0)));
        quota->bytes = fmin(quota->bytes, read_limit(folder, "memory.high", 0));
        char *slash = strrchr(folder + root_length, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

feed_quota feed_cgroup_quota(const char *membership, const char *mount)
{
    feed_quota quota = {INFINITY, INFINITY};
    FILE *file = fopen(membership, "re");
    if (!file)
        return quota;
    char line[PATH_MAX / 2], folder[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group || (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "mem")))
            continue;
        /* The kernel may list "cpuacct,cpu" for a tree that is mounted under another name. */
        const char *const trees[] = {
            controllers, strstr(controllers, "cpuacct") ? "cpu,cpuacct" : NULL, "cpu", NULL};
        for (const char *const *tree = trees; *tree; tree++) {
            snprintf(folder, sizeof folder, "%s/%s%s", mount, *tree, group);
            tighten(&quota, folder, FEED_MIN(strlen(mount) + 1 + strlen(*tree), strlen(folder)));
        }
    }
    fclose(file);
    return quota;
}

static feed_quota own_quota(void)
{
    return feed_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

int feed_system_cores(void)
{
    double online = (double)sysconf(_SC_NPROCESSORS_ONLN), allowed = online;
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        allowed = CPU_COUNT(&set);
    /* A launcher that pins each rank has divided the machine already, so the ranks divide the whole
     * machine and not this process's affinity. */
    double share = fmin(online, own_quota().cores) / (double)feed_local_ranks();
    return (int)fmax(1, ceil(fmin(allowed, share)));
}

int64_t feed_system_memory(void)
{
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (int64_t)(fmin(physical, own_quota().bytes) / (double)feed_local_ranks());
}

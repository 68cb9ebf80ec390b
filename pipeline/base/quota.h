/* The limits that a cgroup puts on this process. Apart from system.h so that tests can give their
 * own files. */
#ifndef FEED_PIPELINE_BASE_QUOTA_H
#define FEED_PIPELINE_BASE_QUOTA_H

typedef struct {
    double cores, bytes; /* infinite where there is no limit */
} feed_quota;

/* `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup. */
feed_quota feed_cgroup_quota(const char *membership, const char *mount);

#endif

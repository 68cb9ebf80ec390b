#include "pipeline/base/ranks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <feedline/dataset.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/system.h"

/* Innermost first: torchrun may itself have been started by mpirun or srun. Slurm's count is that
 * of the step, since a batch script that runs one process sees the whole job's SLURM_NTASKS. */
static const struct launcher {
    const char *rank, *world;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},           {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},         {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
};

static int64_t variable(const char *name)
{
    return feed_environment_number((const char *const[]){name, NULL});
}

static bool in_batch_script(void)
{
    return variable("SLURM_JOB_ID") >= 0 && variable("SLURM_STEP_ID") < 0 &&
           variable("SLURM_STEPID") < 0;
}

static const struct launcher *find_launcher(void)
{
    bool batch_script = in_batch_script();
    for (size_t i = 0; i < FEED_COUNT(launchers) - batch_script; i++)
        if (variable(launchers[i].rank) >= 0 && variable(launchers[i].world) >= 0)
            return &launchers[i];
    return NULL;
}

/* Some launchers, Lightning's among them, show that there are several ranks and not which is this.
 */
static int check_signs(void)
{
    static const struct {
        const char *name;
        bool from_zero;
    } signs[] = {{"WORLD_SIZE"},      {"LOCAL_WORLD_SIZE"}, {"OMPI_COMM_WORLD_SIZE"},
                 {"PMI_SIZE"},        {"RANK", true},       {"LOCAL_RANK", true},
                 {"NODE_RANK", true}, {"GROUP_RANK", true}, {"PMIX_RANK", true}};
    for (size_t i = 0; i < FEED_COUNT(signs); i++)
        if (variable(signs[i].name) > !signs[i].from_zero)
            return feed_fail(
                FEED_ERR_INVALID,
                "%s=%" PRId64 " shows several ranks, and no variables say which of how "
                "many this is; give rank and world_size, or shard: none for all rows. In "
                "Python, shard=\"env\" also works once the process group exists",
                signs[i].name, variable(signs[i].name));
    return FEED_OK;
}

/* Slurm lists the tasks of each node as "8(x2),7". */
static int64_t slurm_tasks_here(void)
{
    const char *at = getenv("SLURM_STEP_TASKS_PER_NODE");
    int64_t node = FEED_MAX(variable("SLURM_NODEID"), 0), tasks = variable("SLURM_NTASKS_PER_NODE");
    for (char *end; at && node >= 0; at = strchr(end, ',')) {
        tasks = strtoll(at + (*at == ','), &end, 10);
        int64_t nodes = strncmp(end, "(x", 2) ? 1 : strtoll(end + 2, &end, 10);
        node -= FEED_MAX(nodes, 1);
    }
    return tasks;
}

int64_t feed_local_ranks(void)
{
    int64_t ranks = feed_environment_number((const char *const[]){
        "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", NULL});
    if (ranks < 0 && !in_batch_script())
        ranks = slurm_tasks_here();
    return FEED_MAX(ranks, 1);
}

int feed_ranks_resolve(feed_ranks *ranks, int64_t rank, int64_t world, int shard)
{
    const struct launcher *launcher = find_launcher();
    if ((rank == FEED_UNSET) != (world == FEED_UNSET))
        return feed_fail(FEED_ERR_INVALID, "rank and world_size go together: give both");
    if (rank != FEED_UNSET && shard != FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID, "give either shard, or rank and world_size");
    if (rank == FEED_UNSET && shard == FEED_UNSET && launcher && variable(launcher->world) > 1)
        return feed_fail(FEED_ERR_INVALID,
                         "this process is one of %" PRId64 " (%s), and all would see the same "
                         "rows; set shard: env to divide them, or shard: none if that is meant",
                         variable(launcher->world), launcher->world);
    if (rank == FEED_UNSET && shard != FEED_SHARD_NONE &&
        (!launcher || (launcher != launchers && variable(launcher->world) == 1)) && check_signs())
        return FEED_ERR_INVALID;
    if (rank == FEED_UNSET) {
        bool launched = shard == FEED_SHARD_ENV && launcher;
        rank = launched ? variable(launcher->rank) : 0;
        world = launched ? variable(launcher->world) : 1;
    }
    if (rank >= world || world > FEED_MAX_RANKS)
        return feed_fail(FEED_ERR_INVALID,
                         "rank %" PRId64 " does not fit a world_size of %" PRId64
                         ": ranks count from 0, and there are %d at most",
                         rank, world, FEED_MAX_RANKS);
    ranks->rank = rank;
    ranks->world = world;
    return FEED_OK;
}

int64_t feed_ranks_share(const feed_ranks *ranks, int64_t count)
{
    if (count == FEED_LENGTH_UNKNOWN || count == FEED_LENGTH_ENDLESS)
        return count;
    int64_t left_over = count % ranks->world;
    bool one_more = ranks->remainder == FEED_REMAINDER_PAD    ? left_over > 0
                    : ranks->remainder == FEED_REMAINDER_KEEP ? left_over > ranks->rank
                                                              : false;
    return count / ranks->world + one_more;
}

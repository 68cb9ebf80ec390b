#include "pipeline/loader/options.h"

#include "pipeline/base/ranks.h"
#include "pipeline/row/bad_rows.h"

static const feed_option loader_options[] = {
    {FEED_OPTION(feed_loader_opts, seed, INT, "decides every order and every random draw"),
     .def = "0", .max = FEED_ALL_64_BITS},
    {FEED_OPTION(feed_loader_opts, prefetch, INT,
                 "batches kept ready for the consumer; by default 2, and up to 16 small ones"),
     .min = 1, .max = 1 << 16},
    {FEED_OPTION(feed_loader_opts, memory, SIZE,
                 "the budget for queues, pools and prefetched batches; by default a quarter of "
                 "the process's share of the machine, up to 4GiB"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(feed_loader_opts, rank, INT, "which of world_size processes this is, from 0"),
     .max = FEED_MAX_RANKS},
    {FEED_OPTION(feed_loader_opts, world_size, INT, "how many processes divide the rows"), .min = 1,
     .max = FEED_MAX_RANKS},
    {FEED_OPTION(feed_loader_opts, shard, CHOICE,
                 "env takes rank and world_size from torchrun, MPI or Slurm; none gives every "
                 "process all rows"),
     .choices = (const char *const[]){"env", "none", NULL}},
    {FEED_OPTION(feed_loader_opts, remainder, CHOICE,
                 "rows that do not divide among the ranks: pad repeats the first rows, drop "
                 "leaves the last out, keep lets the ranks differ"),
     .def = "pad", .choices = (const char *const[]){"pad", "drop", "keep", NULL}},
    {FEED_OPTION(feed_loader_opts, epoch_batches, INT,
                 "batches in an epoch on each rank; the data carries on from one to the next"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(feed_loader_opts, on_error, CHOICE,
                 "what a bad row does, in stages and sources that do not say"),
     .def = "error", .choices = feed_on_error_names},
    {FEED_OPTION(feed_loader_opts, prefetch_next_epoch, CHOICE,
                 "begin the next epoch while the last batches of this one wait; auto does not for "
                 "a program's own functions and objects, which it may change between epochs"),
     .def = "auto", .choices = (const char *const[]){"never", "always", "auto", NULL}},
    {FEED_OPTION(feed_loader_opts, control, BOOL,
                 "answer feedline top and feedline workers, on a socket that only this user can "
                 "open; by default where FEEDLINE_CONTROL is 1, as it is in the command")},
    {FEED_OPTION(feed_loader_opts, metrics_file, PATH,
                 "keep the figures in this file, in Prometheus's text format; on several ranks, "
                 "each adds its number to the name")},
    {0},
};

const feed_entry feed_loader_entry = {
    FEED_KIND_LOADER, "loader", "Runs a dataset. In a spec, its options stand at the top.",
    .options = loader_options, .options_size = sizeof(feed_loader_opts)};

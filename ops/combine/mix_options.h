/* What the two kinds of `mix` share. */
#ifndef FEED_OPS_COMBINE_MIX_OPTIONS_H
#define FEED_OPS_COMBINE_MIX_OPTIONS_H

#include "pipeline/graph/stage_options.h"

#define FEED_MIX_KEY UINT64_C(0x6d6978)

enum { FEED_STOP_FIRST, FEED_STOP_ALL };

typedef struct {
    feed_stage_opts stage; /* only an indexed mix is one */
    feed_reals weights;
    int stop;
    bool indexed;
} feed_mix_opts;

// clang-format off
#define FEED_MIX_OPTIONS(weights_may_change)                                                      \
    {FEED_OPTION(feed_mix_opts, weights, REALS,                                                   \
                 "each input's share of the rows; by default they are equal"),                    \
     .max = 1e100, .tuning = (weights_may_change)},                                               \
    {FEED_OPTION(feed_mix_opts, stop, CHOICE,                                                     \
                 "first ends when an input that is drawn has run out; all goes on with the "      \
                 "others until every row has come once"),                                         \
     .def = "first", .choices = (const char *const[]){"first", "all", NULL}},                     \
    {FEED_OPTION(feed_mix_opts, indexed, BOOL,                                                    \
                 "over indexed inputs: exact shares, in one order for any number of ranks, and "  \
                 "the weights may change at a resume. The mix is then a stage that does its "     \
                 "inputs' work, and takes a stage's options"),                                    \
     .def = "false"},                                                                             \
    FEED_STAGE_OPTIONS
// clang-format on

static inline double feed_mix_weight(const feed_mix_opts *opts, size_t input)
{
    return opts->weights.count ? opts->weights.items[input] : 1;
}

#endif

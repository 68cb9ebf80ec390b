/* constant, exponential, step and cosine. Each is a function of how far the model has come, so a
 * schedule has no state to save. */
#include <math.h>

#include "trainer/graph/optimizer.h"

enum { BY_EPOCH, BY_STEP };

typedef struct {
    double gamma, min_learning_rate;
    int64_t step_size, length, warmup_steps;
    int unit;
} schedule_opts;

typedef struct feed_schedule_def {
    feed_entry entry;
    /* `time` and `last` count in the schedule's unit; `last` may be FEED_UNSET. */
    int (*apply)(const schedule_opts *opts, int64_t time, int64_t last, double *rate);
} feed_schedule_def;

static const char *const units[] = {"epoch", "step", NULL};

// clang-format off
#define UNIT_OPTION(usual)                                                                        \
    {FEED_OPTION(schedule_opts, unit, CHOICE, "whether the rate changes by epoch or by step"),    \
     .def = (usual), .choices = units}
#define WARMUP_OPTION                                                                             \
    {FEED_OPTION(schedule_opts, warmup_steps, INT,                                                \
                 "the first steps, over which a factor on the rate rises evenly to 1"),           \
     .def = "0", .max = FEED_MANY}
// clang-format on

static const feed_option constant_options[] = {WARMUP_OPTION, {0}};

static const feed_option exponential_options[] = {
    {FEED_OPTION(schedule_opts, gamma, REAL, "the factor on the rate after each unit"),
     .required = true, .max = 1},
    UNIT_OPTION("epoch"),
    WARMUP_OPTION,
    {0},
};

static const feed_option step_options[] = {
    {FEED_OPTION(schedule_opts, step_size, INT, "the units between two drops"), .required = true,
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(schedule_opts, gamma, REAL, "the factor on the rate at each drop"), .def = "0.1",
     .max = 1},
    UNIT_OPTION("epoch"),
    WARMUP_OPTION,
    {0},
};

static const feed_option cosine_options[] = {
    {FEED_OPTION(schedule_opts, length, INT,
                 "the units until the lowest rate, where it stays; by default until the run ends"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(schedule_opts, min_learning_rate, REAL, "the lowest rate"), .def = "0",
     .max = 1e30},
    UNIT_OPTION("step"),
    WARMUP_OPTION,
    {0},
};

static int decay(const schedule_opts *opts, int64_t time, int64_t last, double *rate)
{
    int64_t drops = time / FEED_MAX(opts->step_size, 1);
    *rate *= pow(opts->gamma, (double)drops);
    return FEED_OK;
}

static int cosine(const schedule_opts *opts, int64_t time, int64_t last, double *rate)
{
    int64_t length = opts->length == FEED_UNSET ? last : opts->length;
    if (length == FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID,
                         "cosine cannot tell how many steps the run has, since the "
                         "dataset's length is not known; give it a length, or unit: epoch");
    double share = (1 + cos(M_PI * fmin(1, (double)time / (double)length))) / 2;
    *rate = opts->min_learning_rate + (*rate - opts->min_learning_rate) * share;
    return FEED_OK;
}

const feed_schedule_def feed_schedule_constant = {
    {FEED_KIND_SCHEDULE, "constant", "Keeps the learning rate as it is.",
     .options = constant_options, .options_size = sizeof(schedule_opts)}};

const feed_schedule_def feed_schedule_exponential = {
    {FEED_KIND_SCHEDULE, "exponential", "Lowers the learning rate by one factor, again and again.",
     .options = exponential_options, .options_size = sizeof(schedule_opts)},
    decay};

const feed_schedule_def feed_schedule_step = {
    {FEED_KIND_SCHEDULE, "step", "Drops the learning rate at even intervals.",
     .options = step_options, .options_size = sizeof(schedule_opts)},
    decay};

const feed_schedule_def feed_schedule_cosine = {
    {FEED_KIND_SCHEDULE, "cosine", "Lowers the learning rate along half a cosine wave.",
     .options = cosine_options, .options_size = sizeof(schedule_opts)},
    cosine};

int feed_schedule_apply(const feed_config *schedule, const feed_calendar *now, double *rate)
{
    const feed_schedule_def *def = (const feed_schedule_def *)schedule->entry;
    const schedule_opts *opts = schedule->values;
    int status = !def->apply             ? FEED_OK
                 : opts->unit == BY_STEP ? def->apply(opts, now->step, now->last_step, rate)
                                         : def->apply(opts, now->epoch, now->last_epoch, rate);
    if (now->step < opts->warmup_steps)
        *rate *= (double)(now->step + 1) / (double)opts->warmup_steps;
    return status;
}

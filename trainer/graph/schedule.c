/* The schedules. Each is a function of how far the model has come and, for plateau, of how its
 * epochs went. All of that is in the model's history, so a schedule has no state of its own. */
#include <math.h>

#include "trainer/graph/optimizer.h"

enum { BY_EPOCH, BY_STEP };

typedef struct {
    double gamma, min_learning_rate, factor, threshold;
    int64_t step_size, decay_steps, length, warmup_steps, patience, cooldown;
    int unit;
} schedule_opts;

typedef struct feed_schedule_def {
    feed_entry entry;
    int (*apply)(const schedule_opts *opts, const feed_calendar *time, double *rate);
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
    {FEED_OPTION(schedule_opts, decay_steps, INT,
                 "in place of a unit: the rate falls at every step, by gamma over so many"),
     .min = 1, .max = FEED_MANY},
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
                 "the units, over all runs, until the lowest rate, where it stays; by default each "
                 "run is one whole wave, with its own warmup"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(schedule_opts, min_learning_rate, REAL, "the lowest rate"), .def = "0",
     .max = 1e30},
    UNIT_OPTION("step"),
    WARMUP_OPTION,
    {0},
};

static const feed_option plateau_options[] = {
    {FEED_OPTION(schedule_opts, factor, REAL, "the factor on the rate at each drop"), .def = "0.1",
     .max = 1},
    {FEED_OPTION(schedule_opts, patience, INT,
                 "epochs in a row that may be no better; the next such one brings a drop"),
     .def = "10", .max = FEED_MANY},
    {FEED_OPTION(schedule_opts, threshold, REAL,
                 "the share by which an epoch must beat the best, to count as better"),
     .def = "0.0001", .max = 1},
    {FEED_OPTION(schedule_opts, cooldown, INT, "epochs after a drop that do not count"), .def = "0",
     .max = 1 << 30},
    {FEED_OPTION(schedule_opts, min_learning_rate, REAL, "the lowest rate"), .def = "0",
     .max = 1e30},
    WARMUP_OPTION,
    {0},
};

static const feed_clock *clock_of(const schedule_opts *opts, const feed_calendar *time)
{
    return opts->unit == BY_STEP ? &time->steps : &time->epochs;
}

static int decay(const schedule_opts *opts, const feed_calendar *time, double *rate)
{
    int64_t drops = clock_of(opts, time)->now / FEED_MAX(opts->step_size, 1);
    *rate *=
        pow(opts->gamma, opts->decay_steps > 0 ? (double)time->steps.now / (double)opts->decay_steps
                                               : (double)drops);
    return FEED_OK;
}

static int cosine(const schedule_opts *opts, const feed_calendar *time, double *rate)
{
    const feed_clock *clock = clock_of(opts, time);
    int64_t first = opts->length == FEED_UNSET ? clock->first : 0,
            last = opts->length == FEED_UNSET ? clock->last : opts->length;
    if (last == FEED_UNSET)
        return feed_fail(FEED_ERR_INVALID,
                         "cosine cannot tell how many steps the run has, since the "
                         "dataset's length is not known; give it a length, or unit: epoch");
    double done = fmin(1, (double)(clock->now - first) / (double)(last - first)),
           share = (1 + cos(M_PI * done)) / 2;
    *rate = opts->min_learning_rate + (*rate - opts->min_learning_rate) * share;
    return FEED_OK;
}

static int plateau(const schedule_opts *opts, const feed_calendar *time, double *rate)
{
    *rate = fmax(*rate * pow(opts->factor, (double)time->plateau->drops),
                 fmin(*rate, opts->min_learning_rate));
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

const feed_schedule_def feed_schedule_plateau = {
    {FEED_KIND_SCHEDULE, "plateau",
     "Drops the learning rate when epochs stop getting better, as the model's best_by judges them.",
     .options = plateau_options, .options_size = sizeof(schedule_opts)},
    plateau};

int feed_schedule_apply(const feed_config *schedule, const feed_calendar *time, double *rate)
{
    const feed_schedule_def *def = (const feed_schedule_def *)schedule->entry;
    const schedule_opts *opts = schedule->values;
    int status = def->apply ? def->apply(opts, time, rate) : FEED_OK;
    bool begins_anew = def->apply == cosine && opts->length == FEED_UNSET;
    int64_t step = time->steps.now - (begins_anew ? time->steps.first : 0);
    if (step < opts->warmup_steps)
        *rate *= (double)(step + 1) / (double)opts->warmup_steps;
    return status;
}

void feed_schedule_observe(const feed_config *schedule, double figure, feed_plateau *seen)
{
    const schedule_opts *opts = schedule->values;
    if (schedule->entry != &feed_schedule_plateau.entry)
        return;
    bool better = !seen->epochs++ || figure < seen->best - opts->threshold * fabs(seen->best);
    seen->best = better ? figure : seen->best;
    seen->waited = better || seen->resting ? 0 : seen->waited + 1;
    seen->resting -= seen->resting > 0;
    if (seen->waited > opts->patience) {
        seen->drops++;
        seen->waited = 0;
        seen->resting = opts->cooldown;
    }
}

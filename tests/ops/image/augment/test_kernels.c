/* The checker: the best kernels of this processor against plain C, on random input of every
 * awkward length. Each input has an allocation of its own, so a sanitizer sees a read past it. */
#include <math.h>

#include "ops/image/augment/kernels.h"
#include "tests/support/support.h"

enum { ROUNDS = 3000, MOST = 80, ROOM = 32 * MOST + 64, SEED = 20 };

typedef struct {
    const feed_augment_kernels *kernels;
    feed_rng rng;
    void *inputs[16];
    size_t input_count;
    _Alignas(float) uint8_t out[ROOM];
} trial;

static int below(trial *t, int bound)
{
    return (int)feed_rng_below(&t->rng, (uint64_t)bound);
}

static float between(trial *t, double low, double high)
{
    return (float)feed_rng_uniform(&t->rng, low, high);
}

/* Often 0 or 255, so that ties and limits come up. */
static void *noise(trial *t, size_t size)
{
    uint8_t *bytes = t->inputs[t->input_count++] = malloc(size + !size);
    require(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(below(t, 4) ? below(t, 256) : 255 * below(t, 2));
    return bytes;
}

static void run_blend(trial *t, int count)
{
    t->kernels->blend(t->out + 1, noise(t, count), count, below(t, 256), between(t, 0, 3));
}

static void run_sharpen(trial *t, int count)
{
    int pixel = 1 + below(t, 4), line = count + 2 * pixel;
    const uint8_t *from = noise(t, 3 * line);
    t->kernels->sharpen(t->out + 1, from + line + pixel, count, pixel, line, between(t, 0, 2));
}

static void run_luma(trial *t, int count)
{
    int channels = 3 + below(t, 2);
    t->kernels->luma(t->out + 1, noise(t, count * channels), count, channels);
}

static void run_saturate(trial *t, int count)
{
    int channels = 3 + below(t, 2);
    t->kernels->saturate(t->out + 1, noise(t, count * channels), count, channels, between(t, 0, 3));
}

static void run_turn_hue(trial *t, int count)
{
    int channels = 3 + below(t, 2);
    t->kernels->turn_hue(t->out + 1, noise(t, count * channels), count, channels,
                         below(t, (6 << FEED_HUE_BITS) + 1));
}

static void run_reorder(trial *t, int count)
{
    int channels = 3 + below(t, 2);
    const uint8_t order[] = {below(t, 3), below(t, 3), below(t, 3), 3};
    t->kernels->reorder(t->out + 1, noise(t, count * channels), count, channels, order);
}

static void run_warp(trial *t, int count)
{
    feed_image from = {NULL, 1 + below(t, 9), 1 + below(t, 30), 1 + below(t, 4), FEED_UINT8};
    feed_warp_line line = {&from, (feed_filter)below(t, 3)};
    if (line.filter == FEED_FILTER_NEAREST)
        from.type = (feed_type)below(t, FEED_FLOAT64 + 1);
    from.data = noise(t, from.height * from.width * feed_image_pixel_size(&from));
    line.fill = noise(t, feed_image_pixel_size(&from));
    line.x = between(t, -1, from.width + 1);
    line.y = between(t, -1, from.height + 1);
    line.dx = below(t, 50) ? between(t, -0.2, 0.2) : below(t, 2) ? 1e30F : INFINITY;
    line.dy = between(t, -0.2, 0.2);
    if (!below(t, 4)) { /* along the middle of a line of pixels, or from column to column */
        line.y = floorf(line.y) + 0.5F;
        line.dy = 0;
    } else if (!below(t, 4)) {
        line.x = floorf(line.x) + 0.5F;
        line.dx = 1;
    }
    line.w = between(t, -0.2, 1.5);
    line.dw = below(t, 2) ? between(t, -0.05, 0.05) : 0;
    t->kernels->warp(t->out + 1, &line, 0, count);
}

static void run_blur(trial *t, int count)
{
    enum { RADIUS = 5 };
    int radius = below(t, RADIUS + 1), pixel = 1 + below(t, 4), wide = count + 2 * radius * pixel;
    float weights[RADIUS + 1], *line = noise(t, wide * sizeof(float));
    const uint8_t *lines[2 * RADIUS + 1];
    for (int k = 0; k <= 2 * RADIUS; k++) {
        lines[k] = noise(t, wide);
        weights[k / 2] = between(t, 0, 1.2 / (2 * radius + 1));
    }
    t->kernels->blur_down(line, lines + RADIUS, 0, wide, weights, radius);
    memcpy(t->out + MOST + 1, line, wide * sizeof(float));
    t->kernels->blur_across(t->out + 1, line + radius * pixel, count, pixel, weights, radius);
}

static void run_mix(trial *t, int count)
{
    feed_type type =
        (feed_type[]){FEED_UINT8, FEED_FLOAT16, FEED_BFLOAT16, FEED_FLOAT32}[below(t, 4)];
    size_t size = count * feed_type_size(type);
    t->kernels->mix(t->out + 4, noise(t, size), noise(t, size), count, type, between(t, 0, 1));
}

typedef struct {
    void (*run)(trial *t, int count);
} kernel_case;

static void check(void **state)
{
    const kernel_case *kernel = *state;
    const feed_augment_kernels *best = feed_augment_kernels_at(feed_cpu());
    if (best == &feed_augment_plain)
        SKIP("needs AVX2");
    for (int round = 0; round < ROUNDS; round++) {
        trial trials[] = {{&feed_augment_plain}, {best}};
        for (trial *t = trials; t < trials + 2; t++) {
            t->rng = (feed_rng){feed_mix(SEED, (uint64_t)round)};
            memset(t->out, 0xa5, ROOM);
            kernel->run(t, round % MOST);
            while (t->input_count)
                free(t->inputs[--t->input_count]);
        }
        if (memcmp(trials[0].out, trials[1].out, ROOM) != 0)
            fail_at(__FILE__, __LINE__, "they differ in round %d of seed %d", round, SEED);
    }
}

#define CHECK(name)                                   \
    {                                                 \
#name, check, .initial_state = &(kernel_case) \
        {                                             \
            run_##name                                \
        }                                             \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {CHECK(blend),    CHECK(sharpen),  CHECK(luma),
                                       CHECK(saturate), CHECK(turn_hue), CHECK(reorder),
                                       CHECK(warp),     CHECK(blur),     CHECK(mix)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Annotated images of odd shapes through random chains, for the sanitizers as much as for the
 * result: that is the same fused or not, and with any instruction set. */
#include "pipeline/base/random.h"
#include "pipeline/row/value.h"
#include "tests/support/support.h"

static int set_noise(feed_row *row, const char *name, feed_type type, const int64_t shape[3],
                     feed_rng *rng)
{
    void *data;
    int status = feed_row_set_tensor(row, name, type, 3, shape, &data);
    for (int64_t i = 0; !status && i < shape[0] * shape[1] * shape[2]; i++)
        feed_number_write_int(data, type, (size_t)i, (int64_t)feed_rng_below(rng, 40));
    return status;
}

static int make_row(feed_row *row, void *user)
{
    static const int64_t sides[] = {1, 2, 9, 33, 150};
    feed_rng rng = {feed_row_seed(row)};
    int64_t height = sides[feed_rng_below(&rng, 5)], width = sides[feed_rng_below(&rng, 5)];
    int64_t count = (int64_t)feed_rng_below(&rng, 4);
    feed_type labels = feed_rng_below(&rng, 2) ? FEED_UINT8 : FEED_INT64;
    float *boxes;
    int status =
        feed_row_set_tensor(row, "boxes", FEED_FLOAT32, 2, (int64_t[]){count, 4}, (void **)&boxes);
    for (int64_t i = 0; !status && i < count * 4; i++)
        boxes[i] = (float)feed_rng_uniform(&rng, 0, (double)(i % 2 ? height : width)) +
                   (i % 4 < 2 ? 0 : boxes[i - 2]);
    if (status ||
        (status =
             set_noise(row, "image", FEED_UINT8, (int64_t[]){height, width, count + 1}, &rng)) ||
        (status = set_noise(row, "mask", labels, (int64_t[]){height, width, 1}, &rng)) ||
        (status = set_noise(row, "masks", labels, (int64_t[]){count, height, width}, &rng)))
        return status;
    return set_noise(row, "keypoints", FEED_INT16, (int64_t[]){count, 2, 3}, &rng);
}

static const char *const menu[][2] = {
    {"resize", "31,20"},
    {"resize", "3,70 | interpolation=bicubic"},
    {"center_crop", "12,50"},
    {"random_crop", "20 | pad_if_needed=true | padding=30 | fill=200 | mask_fill=7"},
    {"random_resized_crop", "17 | scale=0.001,1"},
    {"random_horizontal_flip", "0.7"},
    {"random_vertical_flip", "0.7"},
    {"pad", "3,0,1,9 | padding_mode=edge"},
    {"random_zoom_out", "1,3 | p=0.9 | fill=100"},
    {"random_iou_crop", NULL},
    {"scale_jitter", "40"},
    {"random_shortest_size", "5,30 | max_size=60"},
    {"letterbox", "24,40"},
    {"random_perspective", "1 | p=0.9"},
    {"random_rotation", "180 | expand=true"},
    {"sanitize_boxes", "3"},
};

static uint64_t digest_of(uint64_t seed, const char *simd, const char *fuse)
{
    feed_rng rng = {seed};
    feed_transform *chain[5];
    feed_dataset *data = map_call(source("range", "12"), make_row, NULL, NULL);
    setenv("FEEDLINE_SIMD", simd, 1);
    for (size_t i = 0; i < FEED_COUNT(chain); i++) {
        const char *const *step = menu[feed_rng_below(&rng, FEED_COUNT(menu))];
        assert_ok(feed_transform_create(step[0], step[1], &chain[i]));
    }
    assert_ok(feed_dataset_map(&data, chain, FEED_COUNT(chain),
                               text_of("fuse=%s | boxes=boxes | keypoints=keypoints | mask=mask | "
                                       "masks=masks | flip_pairs=0,1",
                                       fuse)));
    unsetenv("FEEDLINE_SIMD");
    for (size_t i = 0; i < FEED_COUNT(chain); i++)
        feed_transform_unref(chain[i]);
    feed_loader *loader = open_loader(data, text_of("seed=%d", (int)seed));
    uint64_t digest = epoch_digest(loader);
    feed_loader_free(loader);
    return digest;
}

static void any_chain_gives_the_same_bytes_fused_and_at_every_level(void **state)
{
    for (uint64_t seed = 0; seed < 100; seed++)
        if (digest_of(seed, "none", "false") != digest_of(seed, "avx2", "true"))
            fail_at(__FILE__, __LINE__, "chain %d differs", (int)seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_chain_gives_the_same_bytes_fused_and_at_every_level)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Holds the JPEG decoder against libjpeg, for its test and its fuzzer. */
#ifndef FEED_TESTS_OPS_IMAGE_JPEG_CHECKER_H
#define FEED_TESTS_OPS_IMAGE_JPEG_CHECKER_H

#include "ops/image/codecs/jpeg.h"
#include "ops/image/codecs/jpeg_library.h"
#include "pipeline/base/array.h"
#include "pipeline/jpeg/scan.h"

typedef struct {
    feed_run run;
    feed_work work;
    feed_jpeg_scan scan;
    feed_rng rng;
    int64_t max_pixels;
} checker;

static inline bool checker_open(checker *self, int64_t max_pixels)
{
    *self = (checker){.work = {&self->run}, .max_pixels = max_pixels};
    return !feed_buffer_pool_create(1 << 30, &self->run.buffers);
}

static inline void checker_close(checker *self)
{
    feed_jpeg_scan_destroy(&self->scan);
    feed_work_destroy(&self->work);
    feed_buffer_pool_close(self->run.buffers);
}

static inline int checker_draw(checker *self, int low, int high)
{
    return low + (int)feed_rng_below(&self->rng, (uint64_t)(high - low) + 1);
}

static inline bool is_ordinary(checker *self, feed_slice file)
{
    static feed_jpeg_header header;
    if (!feed_jpeg_header_read(&header, file) ||
        feed_jpeg_scan_open(&self->scan, &header, &(feed_scan_marks){0}, FEED_CPU_PLAIN))
        return false;
    feed_jpeg_scan_finish(&self->scan);
    return !self->scan.turned_down;
}

/* A part of a picture, of which *box becomes what `pixels` holds. */
typedef struct {
    int reduction;
    feed_box box;
    int status;
    feed_pixels pixels;
} part;

static inline part libjpegs_whole(const feed_encoded *file, int reduction)
{
    part whole = {reduction};
    feed_libjpeg *jpeg = NULL;
    feed_jpeg_facts facts;
    if (!(whole.status = feed_libjpeg_open(file, &jpeg, &facts)) &&
        !(whole.status = feed_codec_check_size(file, facts.height, facts.width))) {
        whole.box.height = FEED_DIVIDE_UP(facts.height, reduction);
        whole.box.width = FEED_DIVIDE_UP(facts.width, reduction);
        whole.status = feed_libjpeg_read(jpeg, reduction, &whole.box, &whole.pixels);
    }
    feed_libjpeg_close(jpeg);
    return whole;
}

static inline part our_part(const feed_encoded *file, feed_jpeg_aids aids, int reduction,
                            feed_box box)
{
    part made = {reduction, box};
    feed_jpeg *jpeg = NULL;
    feed_image shape;
    if (!(made.status = feed_jpeg_open(file, &aids, &jpeg, &shape)))
        made.status = feed_jpeg_read(jpeg, reduction, &made.box, &made.pixels);
    feed_jpeg_close(jpeg);
    return made;
}

static inline const uint8_t *pixel_of(const part *own, int y, int x)
{
    const feed_image *image = &own->pixels.image;
    size_t index = (size_t)(y - own->box.top) * image->width + (x - own->box.left);
    return image->data + index * image->channels;
}

static inline bool have_same_pixels(const part *a, const part *b, feed_box box)
{
    int channels = a->pixels.image.channels;
    bool same = channels == b->pixels.image.channels;
    for (int y = box.top; same && y < box.top + box.height; y++)
        same = !memcmp(pixel_of(a, y, box.left), pixel_of(b, y, box.left),
                       (size_t)box.width * channels);
    return same;
}

/* Each edge is the picture's own for a third of the time. */
static inline void draw_range(checker *self, int length, int *first, int *count)
{
    *first = checker_draw(self, 0, 2) ? checker_draw(self, 0, length - 1) : 0;
    *count = checker_draw(self, 0, 2) ? checker_draw(self, 1, length - *first) : length - *first;
}

/* Decodes a random part in every way: plain, with SIMD as marks are noted, by those, and by the
 * marks of a pack. Gives what is wrong, or NULL. */
static inline const char *check_a_part(checker *self, feed_slice bytes, bool as_libjpeg)
{
    const feed_encoded file = {(const uint8_t *)bytes.at,
                               feed_slice_size(bytes),
                               (feed_mode)checker_draw(self, 0, FEED_MODE_UNCHANGED),
                               false,
                               self->max_pixels,
                               &self->work};
    part whole = libjpegs_whole(&file, 1 << checker_draw(self, 0, 3));
    feed_box box = {0, 0, 1, 1};
    if (!whole.status) {
        draw_range(self, whole.box.height, &box.top, &box.height);
        draw_range(self, whole.box.width, &box.left, &box.width);
    }
    feed_mark_store store = {0};
    feed_slice packed;
    const char *wrong = NULL;
    if (feed_mark_store_init(&store, 1 << 20) ||
        feed_jpeg_make_marks(&self->scan, bytes, feed_cpu(), &packed))
        return "there is no memory";
    const feed_jpeg_aids ways[] = {
        {feed_cpu(), .store = &store}, {feed_cpu(), .store = &store}, {FEED_CPU_PLAIN, packed}};
    part plain = our_part(&file, (feed_jpeg_aids){FEED_CPU_PLAIN}, whole.reduction, box);
    if (plain.status != whole.status)
        wrong = "the file is good for one decoder and bad for the other";
    else if (!plain.status && as_libjpeg && !have_same_pixels(&plain, &whole, box))
        wrong = "the pixels are not libjpeg's";
    for (size_t i = 0; !wrong && i < FEED_COUNT(ways); i++) {
        part other = our_part(&file, ways[i], whole.reduction, box);
        if (other.status != plain.status ||
            (!plain.status && !have_same_pixels(&plain, &other, box)))
            wrong = i ? "marks change the result" : "SIMD changes the result";
        feed_pixels_release(&other.pixels);
    }
    feed_pixels_release(&plain.pixels);
    feed_pixels_release(&whole.pixels);
    feed_mark_store_destroy(&store);
    return wrong;
}

#endif

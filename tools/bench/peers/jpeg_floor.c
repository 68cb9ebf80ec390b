/* The decode floor: images per second that libjpeg-turbo alone gives on every core for random
 * crops, with the files in memory and nothing resized or kept. A loader that decodes these files
 * with this library, at its default quality, cannot pass it.
 *
 *     jpeg_floor FILE.jpg...
 */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <jpeglib.h>

enum { DECODES_PER_THREAD = 2000, MIN_REDUCED = 2 * 224, MAX_THREADS = 256, MAX_FILES = 1000 };

typedef struct {
    unsigned char *data;
    size_t size;
} blob;
typedef struct {
    unsigned x, y, width, height;
} box;
typedef struct {
    const blob *files;
    int count;
    unsigned short random[3];
} job;

/* The box of a random resized crop: 8% to 100% of the area, aspect 3:4 to 4:3. */
static box random_box(unsigned width, unsigned height, unsigned short random[3])
{
    for (int attempt = 0; attempt < 10; attempt++) {
        double area = (double)width * height * (0.08 + 0.92 * erand48(random));
        double aspect = pow(4.0 / 3, 2 * erand48(random) - 1);
        unsigned w = lround(sqrt(area * aspect)), h = lround(sqrt(area / aspect));
        if (w && h && w <= width && h <= height)
            return (box){erand48(random) * (width - w + 1), erand48(random) * (height - h + 1), w,
                         h};
    }
    return (box){0, 0, width, height};
}

static void decode(blob file, job *work)
{
    unsigned char line[4 * JPEG_MAX_DIMENSION];
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, file.data, file.size);
    jpeg_read_header(&jpeg, TRUE);

    box b = random_box(jpeg.image_width, jpeg.image_height, work->random);
    while (jpeg.scale_denom < 8 && b.width / 2 >= MIN_REDUCED && b.height / 2 >= MIN_REDUCED) {
        jpeg.scale_denom *= 2;
        b = (box){b.x / 2, b.y / 2, b.width / 2, b.height / 2};
    }
    jpeg_start_decompress(&jpeg);
    jpeg_crop_scanline(&jpeg, &b.x, &b.width);
    jpeg_skip_scanlines(&jpeg, b.y);
    while (jpeg.output_scanline < b.y + b.height)
        jpeg_read_scanlines(&jpeg, (JSAMPROW[]){line}, 1);
    jpeg_destroy_decompress(&jpeg);
}

static void *run(void *argument)
{
    job *work = argument;
    for (int i = 0; i < DECODES_PER_THREAD; i++)
        decode(work->files[i % work->count], work);
    return NULL;
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static double images_per_second(const blob *files, int count)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    int n = CPU_COUNT(&cpus) < MAX_THREADS ? CPU_COUNT(&cpus) : MAX_THREADS;
    pthread_t threads[MAX_THREADS];
    job jobs[MAX_THREADS];
    double start = now();
    for (int i = 0; i < n; i++) {
        jobs[i] = (job){files, count, {1, 2, i}};
        if (pthread_create(&threads[i], NULL, run, &jobs[i]))
            exit(1);
    }
    for (int i = 0; i < n; i++)
        pthread_join(threads[i], NULL);
    return n * DECODES_PER_THREAD / (now() - start);
}

static blob read_file(const char *path)
{
    FILE *stream = fopen(path, "rb");
    long size = stream && !fseek(stream, 0, SEEK_END) ? ftell(stream) : 0;
    blob file = {size > 0 ? malloc(size) : NULL, size};
    if (!file.data || fseek(stream, 0, SEEK_SET) || fread(file.data, size, 1, stream) != 1) {
        perror(path);
        exit(1);
    }
    fclose(stream);
    return file;
}

int main(int argc, char **argv)
{
    static blob files[MAX_FILES];
    int count = argc - 1;
    if (count < 1 || count > MAX_FILES) {
        fprintf(stderr, "usage: jpeg_floor FILE.jpg... (%d at most)\n", MAX_FILES);
        return 2;
    }
    for (int i = 0; i < count; i++)
        files[i] = read_file(argv[i + 1]);
    printf("{\"images_per_s\": %.1f}\n", images_per_second(files, count));
}

#include "tests/support/support.h"

#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "pipeline/base/random.h"
#include "pipeline/base/text.h"

void fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_contains(const char *text, const char *fragment, const char *file, int line)
{
    if (!text || !strstr(text, fragment))
        fail_at(file, line, "\"%s\" does not hold \"%s\"", text ? text : "(null)", fragment);
}

const char *text_of(const char *format, ...)
{
    static _Thread_local char buffers[16][PATH_MAX];
    static _Thread_local size_t turn;
    char *text = buffers[turn++ % FEED_COUNT(buffers)];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, PATH_MAX, format, arguments);
    va_end(arguments);
    require(size < PATH_MAX);
    return text;
}

feed_dataset *source(const char *name, const char *options)
{
    feed_dataset *data;
    assert_ok(feed_dataset_source(name, options, &data));
    return data;
}

feed_dataset *apply(feed_dataset *data, const char *name, const char *options)
{
    assert_ok(feed_dataset_apply(&data, name, options));
    return data;
}

static feed_dataset *map_one(feed_dataset *data, feed_transform *op, const char *options)
{
    assert_ok(feed_dataset_map(&data, &op, 1, options));
    feed_transform_unref(op);
    return data;
}

feed_dataset *map_op(feed_dataset *data, const char *name, const char *options)
{
    feed_transform *op;
    assert_ok(feed_transform_create(name, options, &op));
    return map_one(data, op, NULL);
}

feed_dataset *map_call(feed_dataset *data, int (*call)(feed_row *, void *), void *user,
                       const char *options)
{
    feed_transform *op;
    assert_ok(feed_transform_callback("test", (feed_callback){call, user}, &op));
    return map_one(data, op, options);
}

feed_dataset *combine(const char *name, feed_dataset *a, feed_dataset *b, const char *options)
{
    feed_dataset *data;
    assert_ok(feed_dataset_combine(name, (feed_dataset *[]){a, b}, 2, options, &data));
    feed_dataset_unref(a);
    feed_dataset_unref(b);
    return data;
}

feed_loader *open_loader(feed_dataset *data, const char *options)
{
    feed_loader *loader;
    assert_ok(feed_loader_open(data, options, &loader));
    feed_dataset_unref(data);
    return loader;
}

feed_dataset *from_spec(const char *yaml)
{
    feed_spec *spec;
    feed_dataset *data;
    assert_ok(feed_spec_parse(yaml, scratch_path("."), &spec));
    assert_ok(feed_spec_dataset(spec, NULL, &data));
    feed_spec_free(spec);
    return data;
}

feed_row *next_batch(feed_loader *loader)
{
    feed_row *batch;
    int status = feed_loader_next(loader, FEED_FOREVER, &batch);
    if (status != FEED_END)
        assert_ok(status);
    return batch;
}

const feed_value *column_of(const feed_row *row, const char *name)
{
    const feed_value *value = feed_row_find(row, name);
    if (!value)
        fail_at(__FILE__, __LINE__, "the row has no column '%s'", name);
    return value;
}

int64_t int_of(const feed_row *row, const char *name)
{
    return feed_value_int(column_of(row, name), 0);
}

int drain_ints(feed_loader *loader, const char *column, int64_t *numbers, size_t capacity,
               size_t *count)
{
    int status;
    feed_row *batch;
    for (*count = 0; (status = feed_loader_next(loader, FEED_FOREVER, &batch)) == FEED_OK;) {
        const feed_value *value = column_of(batch, column);
        require(*count + feed_value_count(value) <= capacity);
        for (size_t i = 0; i < feed_value_count(value); i++)
            numbers[(*count)++] = feed_value_int(value, i);
        feed_row_free(batch);
    }
    return status;
}

const char *epoch_text(feed_loader *loader, const char *column)
{
    static feed_text text;
    feed_text_free(&text);
    for (feed_row *batch; (batch = next_batch(loader)); feed_row_free(batch)) {
        const feed_value *value = column_of(batch, column);
        if (text.size && feed_row_batch_size(batch))
            feed_text_add(&text, " |");
        for (size_t i = 0, size; i < feed_value_count(value); i++) {
            feed_text_append(&text, " ", text.size > 0);
            if (value->type >= FEED_BYTES) {
                const char *string = feed_value_string(value, i, &size);
                feed_text_append(&text, string, size);
            } else {
                feed_text_add_real(&text, feed_value_real(value, i));
            }
        }
    }
    return feed_text_get(&text);
}

uint64_t row_digest(const feed_row *row)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < feed_row_columns(row); i++) {
        const feed_value *value = feed_row_value(row, i);
        hash = feed_mix(feed_hash_string(hash, feed_row_name(row, i)), value->type);
        hash = feed_hash(hash, value->shape, (size_t)value->rank * sizeof *value->shape);
        hash = feed_hash(hash, value->data, value->size);
    }
    return hash;
}

uint64_t epoch_digest(feed_loader *loader)
{
    uint64_t hash = 0;
    for (feed_row *batch; (batch = next_batch(loader)); feed_row_free(batch))
        hash = feed_mix(hash, row_digest(batch));
    return hash;
}

static char scratch_folder[PATH_MAX];
static pid_t scratch_owner;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!scratch_owner) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch_folder, sizeof scratch_folder, "%s/feedline-test-XXXXXX",
                 parent ? parent : "/tmp");
        require(mkdtemp(scratch_folder));
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    return text_of("%s/%s", scratch_folder, name);
}

const char *write_scratch(const char *name, const void *bytes, size_t size)
{
    char *path = (char *)scratch_path(name);
    for (char *slash = path + strlen(scratch_folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    require(file);
    size_t written = size ? fwrite(bytes, 1, size, file) : 0;
    int closed = fclose(file);
    require(written == size && closed == 0);
    return path;
}

const char *project_path(const char *name)
{
    const char *root = getenv("FEED_TEST_ROOT");
    return text_of("%s/%s", root ? root : ".", name);
}

const char *shared_data(const char *name)
{
    const char *root = getenv("FEED_TEST_DATA");
    const char *path = text_of("%s/%s", root ? root : project_path("../shared/data"), name);
    if (access(path, R_OK) != 0)
        SKIP("needs the sample data %s; see FEED_TEST_DATA", path);
    return path;
}

void sleep_ms(double milliseconds)
{
    int64_t nanoseconds = (int64_t)(milliseconds * 1e6);
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

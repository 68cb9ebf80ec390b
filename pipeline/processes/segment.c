#include "pipeline/processes/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/array.h"

enum { ALIGNMENT = 8, SMALLEST_FILE = 1 << 20 };

/* Its shape, its name and, unless it is `kept`, its data follow. */
typedef struct {
    size_t size;
    uint32_t name_size;
    uint8_t type, rank, mark, form;
    bool member, kept;
} column_head;

static int fail_system(void)
{
    return feed_fail(errno == ENOMEM ? FEED_ERR_NOMEM : FEED_ERR_SYSTEM,
                     "cannot share memory with a process: %s", strerror(errno));
}

int feed_segment_create(feed_segment *segment)
{
    *segment = (feed_segment){.file = memfd_create("feedline", MFD_CLOEXEC)};
    return segment->file < 0 ? fail_system() : FEED_OK;
}

void feed_segment_destroy(feed_segment *segment)
{
    if (segment->data)
        munmap(segment->data, segment->size);
    if (segment->file >= 0)
        close(segment->file);
    *segment = FEED_NO_SEGMENT;
}

int feed_segment_reach(feed_segment *segment, size_t size)
{
    if (size <= segment->size)
        return FEED_OK;
    struct stat file;
    if (fstat(segment->file, &file))
        return fail_system();
    /* A page costs nothing until it is written to. */
    bool grows = (size_t)file.st_size < size;
    size = grows ? FEED_ROUND_UP(2 * size, SMALLEST_FILE) : (size_t)file.st_size;
    if (grows && ftruncate(segment->file, (off_t)size))
        return fail_system();
    void *data = segment->data
                     ? mremap(segment->data, segment->size, size, MREMAP_MAYMOVE)
                     : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, 0);
    if (data == MAP_FAILED)
        return fail_system();
    segment->data = data;
    segment->size = size;
    return FEED_OK;
}

int feed_stretch_write(feed_stretch *stretch, const void *data, size_t size)
{
    size_t end = stretch->end + FEED_ROUND_UP(size, ALIGNMENT);
    int status = feed_segment_reach(stretch->segment, end);
    if (status || !size)
        return status;
    memcpy(stretch->segment->data + stretch->end, data, size);
    stretch->end = end;
    return FEED_OK;
}

static int fail_damaged(void)
{
    return feed_fail(FEED_ERR_SYSTEM, "a worker process has damaged the memory that it shares");
}

const void *feed_stretch_read(feed_stretch *stretch, size_t size)
{
    if (stretch->start > stretch->end || size > stretch->end - stretch->start) {
        (void)fail_damaged();
        return NULL;
    }
    const char *data = stretch->segment->data + stretch->start;
    stretch->start += FEED_ROUND_UP(size, ALIGNMENT);
    return data;
}

static int write_column(feed_stretch *stretch, const feed_column *column, bool kept)
{
    const feed_value *value = &column->value;
    column_head head = {.size = kept ? 0 : value->size,
                        .name_size = (uint32_t)strlen(column->name),
                        .type = (uint8_t)value->type,
                        .rank = (uint8_t)value->rank,
                        .mark = column->mark,
                        .form = column->form,
                        .member = column->member,
                        .kept = kept};
    int status = feed_stretch_write(stretch, &head, sizeof head);
    if (!status)
        status = feed_stretch_write(stretch, value->shape, head.rank * sizeof *value->shape);
    if (!status)
        status = feed_stretch_write(stretch, column->name, head.name_size);
    return status ? status : feed_stretch_write(stretch, value->data, head.size);
}

int feed_stretch_write_row(feed_stretch *stretch, const feed_row *row, bool answer)
{
    int status = feed_stretch_write(stretch, &row->count, sizeof row->count);
    for (size_t i = 0; !status && i < row->count; i++)
        status = write_column(stretch, &row->columns[i], answer && !row->columns[i].value.buffer);
    return status;
}

static int read_column(feed_stretch *stretch, feed_work *work, feed_column *column, bool *kept)
{
    const column_head *head = feed_stretch_read(stretch, sizeof *head);
    if (!head || head->rank > FEED_MAX_RANK || head->type > FEED_TEXT)
        return fail_damaged();
    const void *shape = feed_stretch_read(stretch, head->rank * sizeof(int64_t));
    const char *name = feed_stretch_read(stretch, head->name_size);
    const void *data = feed_stretch_read(stretch, head->size);
    if (!shape || !name || !data)
        return fail_damaged();
    *kept = head->kept;
    *column = (feed_column){.mark = head->mark,
                            .form = head->form,
                            .member = head->member,
                            .value = {(feed_type)head->type, head->rank, (void *)data, head->size}};
    memcpy(column->value.shape, shape, head->rank * sizeof(int64_t));
    return feed_work_name(work, name, head->name_size, &column->name);
}

/* Makes room in the row for the columns that come next. */
static int read_count(feed_stretch *stretch, feed_row *row, size_t *count)
{
    const size_t *written = feed_stretch_read(stretch, sizeof *written);
    if (!written || *written > stretch->end / sizeof(column_head))
        return fail_damaged();
    *count = *written;
    return FEED_RESERVE(row->columns, row->capacity, row->count + *count);
}

int feed_stretch_view_row(feed_stretch *stretch, feed_row *row, feed_work *work)
{
    size_t count = 0;
    int status = read_count(stretch, row, &count);
    for (bool kept; !status && row->count < count; row->count += !status)
        status = read_column(stretch, work, &row->columns[row->count], &kept);
    return status;
}

static int copy_data(feed_column *column, feed_work *work)
{
    feed_value *value = &column->value, shared = *value;
    int status = feed_type_is_string(shared.type)
                     ? feed_work_allocate(work, value)
                     : feed_work_result(work, shared.type, shared.rank, shared.shape, value);
    if (status)
        return status;
    if (value->size != shared.size) {
        feed_buffer_unref(value->buffer);
        return fail_damaged();
    }
    if (value->size)
        memcpy(value->data, shared.data, value->size);
    column->exclusive = true;
    return FEED_OK;
}

static int keep_data(feed_column *column, const feed_row *row)
{
    const feed_column *old = feed_row_column(row, column->name);
    if (!old)
        return fail_damaged();
    column->value = old->value;
    column->exclusive = old->exclusive;
    feed_buffer_ref(old->value.buffer);
    return FEED_OK;
}

/* The new columns go after the old ones, and then one of the two sets is dropped. */
int feed_stretch_take_row(feed_stretch *stretch, feed_row *row, feed_work *work)
{
    size_t count = 0, old = row->count;
    int status = read_count(stretch, row, &count);
    for (bool kept; !status && row->count < old + count; row->count += !status) {
        feed_column *column = &row->columns[row->count];
        if (!(status = read_column(stretch, work, column, &kept)))
            status = kept ? keep_data(column, row) : copy_data(column, work);
    }
    for (size_t i = status ? row->count : old; i-- > (status ? old : 0);)
        feed_row_drop_column(row, &row->columns[i]);
    return status;
}

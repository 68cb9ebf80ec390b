/* Rows: named columns of tensors, bytes or text. After `batch`, a row is a whole batch. */
#ifndef FEEDLINE_ROW_H
#define FEEDLINE_ROW_H

#include <feedline/status.h>

#define FEED_MAX_RANK 8

typedef enum feed_type {
    FEED_BOOL = 0,
    FEED_UINT8 = 1,
    FEED_INT8 = 2,
    FEED_UINT16 = 3,
    FEED_INT16 = 4,
    FEED_UINT32 = 5,
    FEED_INT32 = 6,
    FEED_UINT64 = 7,
    FEED_INT64 = 8,
    FEED_FLOAT16 = 9,
    FEED_BFLOAT16 = 10,
    FEED_FLOAT32 = 11,
    FEED_FLOAT64 = 12,
    FEED_BYTES = 13,
    FEED_TEXT = 14,
} feed_type;

/* What a column of strings stands for. A new value is plain. */
typedef enum feed_form {
    FEED_FORM_PLAIN = 0,
    FEED_FORM_JSON = 1,   /* each string is a value in JSON, which writers keep nested */
    FEED_FORM_OBJECT = 2, /* the same, and Python gets the value and not its text */
    FEED_FORM_RAGGED = 3, /* each is the value that one row of a batch had: feed_value_entry() */
} feed_form;

typedef struct feed_row feed_row;
typedef struct feed_buffer feed_buffer;

/* A tensor is dense and in C order. Bytes or text of rank 0 is one string of `size` bytes with no
 * terminator; of a higher rank it is an array of strings, read with feed_value_string(). */
typedef struct feed_value {
    feed_type type;
    int rank;
    void *data;
    size_t size;         /* of `data`, in bytes */
    feed_buffer *buffer; /* what keeps `data` alive; set by the library */
    int64_t shape[FEED_MAX_RANK];
} feed_value;

/* A type's name ("float32"), and the bytes in one element (0 for bytes and text). */
FEED_API const char *feed_type_name(feed_type type);
FEED_API size_t feed_type_size(feed_type type);

/* The number of elements or strings: the product of the shape. */
FEED_API size_t feed_value_count(const feed_value *value);

/* Element `index` of a tensor of any type. */
FEED_API double feed_value_real(const feed_value *value, size_t index);
FEED_API int64_t feed_value_int(const feed_value *value, size_t index);

/* String `index` of a bytes or text value, which is not terminated. */
FEED_API const char *feed_value_string(const feed_value *value, size_t index, size_t *size);

/* Entry `index` of a value of FEED_FORM_RAGGED. Its data lies within that value's. */
FEED_API feed_value feed_value_entry(const feed_value *value, size_t index);

/* Reading. Pointers last until the row is changed or freed. A missing column gives NULL. */
FEED_API size_t feed_row_columns(const feed_row *row);
FEED_API const char *feed_row_name(const feed_row *row, size_t column);
FEED_API const feed_value *feed_row_value(const feed_row *row, size_t column);
FEED_API const feed_value *feed_row_find(const feed_row *row, const char *name);

/* A column's form; and whether it is a member of a nested value that JSON could not hold. The name
 * of a member is its path: "a.b" for the key b of a, and "a.0" for the first item of the list a. */
FEED_API feed_form feed_row_form(const feed_row *row, size_t column);
FEED_API bool feed_row_is_member(const feed_row *row, size_t column);

/* How many rows a batch holds; 0 for a row that is no batch. */
FEED_API int64_t feed_row_batch_size(const feed_row *row);

/* The row's position in its source's pass; for a batch, that of its first row. */
FEED_API int64_t feed_row_position(const feed_row *row);

/* Frees a row that a loader delivered, from any thread, before or after the loader closes. Until
 * then its data is the caller's alone, to read and to write. NULL is allowed. */
FEED_API void feed_row_free(feed_row *row);

/* Keeps one value's data past feed_row_free(). Both are thread-safe and allow NULL. */
FEED_API feed_buffer *feed_buffer_ref(feed_buffer *buffer);
FEED_API void feed_buffer_unref(feed_buffer *buffer);

/* The rest is for the row that a callback is given, during that call. The data of the columns that
 * it came with may be shared with other rows and must not be written to. Setting a column replaces
 * one of the same name. */

/* Sets a column to a copy of `value`, of which only a bytes or text value needs `size`. Text that
 * is not UTF-8 is FEED_ERR_BAD_ROW. */
FEED_API int feed_row_set(feed_row *row, const char *name, const feed_value *value);
FEED_API int feed_row_set_int(feed_row *row, const char *name, int64_t number);

/* Sets a column to a list of `count` strings, of type FEED_BYTES or FEED_TEXT. */
FEED_API int feed_row_set_strings(feed_row *row, const char *name, feed_type type,
                                  const char *const *strings, const size_t *sizes, size_t count);

/* Sets a column to a new tensor and gives its memory, for the caller to fill. */
FEED_API int feed_row_set_tensor(feed_row *row, const char *name, feed_type type, int rank,
                                 const int64_t *shape, void **data);

/* Sets a column of a batch to a ragged one, from a tensor for each of the batch's rows. */
FEED_API int feed_row_set_entries(feed_row *row, const char *name, const feed_value *tensors);

/* Both are for a column that the row has. A form lasts until the column is set again, and one that
 * the value does not have is FEED_ERR_BAD_ROW. A member stays one. */
FEED_API int feed_row_set_form(feed_row *row, const char *name, feed_form form);
FEED_API int feed_row_set_member(feed_row *row, const char *name, bool member);

/* Removes a column, if the row has it. */
FEED_API void feed_row_remove(feed_row *row, const char *name);

/* In a `flat_map` callback: adds an empty row to what `row` turns into. The new row can be filled
 * until the next call. While memory is short, the call waits for earlier rows to be taken. */
FEED_API int feed_row_emit(feed_row *row, feed_row **emitted);

/* False if the next feed_row_emit() will not wait, for a callback that holds a lock of its own. */
FEED_API bool feed_row_emit_may_wait(const feed_row *row);

/* A seed for this callback's random draws: a function of the loader's seed, the epoch, the row's
 * identity and the transform, and of nothing else. */
FEED_API uint64_t feed_row_seed(const feed_row *row);

/* Where the row came from (a file, a line), as a new string for feed_free(). */
FEED_API int feed_row_origin(const feed_row *row, char **origin);

/* True once the row is no longer wanted. A callback that waits should poll this and return. */
FEED_API bool feed_row_cancelled(const feed_row *row);

#endif

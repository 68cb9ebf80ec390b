#include "sources/formats/npy_header.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include <utf8proc.h>

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"
#include "pipeline/base/text.h"
#include "pipeline/base/utf8.h"
#include "pipeline/row/names.h"

#define MAGIC "\x93NUMPY"
#define SIZE_LIMIT (INT64_C(1) << 60)

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    PREFIX_SIZE = MAGIC_SIZE + 2 + 4, /* with the version, and the longer form of the length */
    HEADER_LIMIT = 4 << 20,
    ITEM_LIMIT = 1 << 30,
    FIELD_LIMIT = 4096,
    DEPTH_LIMIT = 16,
};

/* The dict's text, which ends with a zero byte. */
typedef struct {
    const char *start, *at;
    bool is_utf8; /* and not Latin-1 */
    feed_npy_header *header;
} parser;

static int fail_syntax(const parser *in)
{
    return feed_fail(FEED_ERR_DATA, "its header is damaged, at byte %td", in->at - in->start + 1);
}

static char peek(parser *in)
{
    in->at += strspn(in->at, " \t\r\n");
    return *in->at;
}

static bool take(parser *in, const char *word)
{
    bool found = peek(in) && !strncmp(in->at, word, strlen(word));
    in->at += found ? strlen(word) : 0;
    return found;
}

static int expect(parser *in, const char *word)
{
    return take(in, word) ? FEED_OK : fail_syntax(in);
}

/* After an item of a list, tuple or dict: a comma, which the last may lack. */
static int end_item(parser *in, char closing)
{
    return peek(in) == closing ? FEED_OK : expect(in, ",");
}

/* The character that repr() has written after a backslash, or -1. */
static int32_t take_escape(parser *in)
{
    static const char letters[] = "\\'\"nrt", meanings[] = "\\'\"\n\r\t";
    const char *letter = *in->at ? strchr(letters, *in->at) : NULL;
    int digits = *in->at == 'x' ? 2 : *in->at == 'u' ? 4 : *in->at == 'U' ? 8 : 0;
    if (!letter && !digits)
        return -1;
    in->at++;
    uint32_t code = letter ? (uint32_t)meanings[letter - letters] : 0;
    for (; digits && isxdigit((uint8_t)*in->at); digits--, in->at++)
        code = 16 * code + (uint32_t)(*in->at <= '9' ? *in->at - '0' : (*in->at | 0x20) - 'a' + 10);
    return digits || code > INT32_MAX ? -1 : (int32_t)code;
}

/* Adds a string to `out`, in UTF-8. */
static int parse_string(parser *in, feed_text *out)
{
    take(in, "u"); /* Python 2's */
    char quote = peek(in);
    if (quote != '\'' && quote != '"')
        return fail_syntax(in);
    for (in->at++; *in->at != quote;) {
        char bytes[4] = {*in->at};
        if (!bytes[0])
            return fail_syntax(in);
        in->at++;
        int32_t code = bytes[0] == '\\' ? take_escape(in) : (uint8_t)bytes[0];
        if (!code || !utf8proc_codepoint_valid(code))
            return fail_syntax(in);
        bool as_it_is = in->is_utf8 && bytes[0] != '\\';
        feed_text_append(out, bytes,
                         as_it_is ? 1 : (size_t)utf8proc_encode_char(code, (uint8_t *)bytes));
    }
    in->at++;
    return out->failed ? feed_fail_nomem() : FEED_OK;
}

static int parse_shape(parser *in, int most, int *rank, int64_t *shape)
{
    int status = expect(in, "(");
    for (*rank = 0; !status && !take(in, ")"); status = end_item(in, ')')) {
        if (!isdigit((uint8_t)peek(in)))
            return fail_syntax(in);
        if (*rank == most)
            return feed_fail(FEED_ERR_UNSUPPORTED, "its rows have more than the limit of %d axes",
                             FEED_MAX_RANK);
        char *end;
        shape[(*rank)++] = strtoll(in->at, &end, 10);
        in->at = end + (*end == 'L'); /* Python 2's */
    }
    return status;
}

/* Multiplies *size by the axes. It is held to the limit even where an axis of 0 makes it nothing.
 */
static int multiply(int rank, const int64_t *shape, int64_t limit, size_t *size)
{
    int64_t bound = (int64_t)FEED_MAX(*size, 1);
    for (int i = 0; i < rank; i++) {
        if (__builtin_mul_overflow(bound, FEED_MAX(shape[i], 1), &bound) || bound > limit)
            return feed_fail(FEED_ERR_DATA, "its header gives a size past the limit");
        *size *= (size_t)shape[i];
    }
    return FEED_OK;
}

static void find_number_type(char letter, feed_npy_field *field)
{
    static const char letters[] = {
        [FEED_BOOL] = 'b',  [FEED_UINT8] = 'u',   [FEED_INT8] = 'i',    [FEED_UINT16] = 'u',
        [FEED_INT16] = 'i', [FEED_UINT32] = 'u',  [FEED_INT32] = 'i',   [FEED_UINT64] = 'u',
        [FEED_INT64] = 'i', [FEED_FLOAT16] = 'f', [FEED_FLOAT32] = 'f', [FEED_FLOAT64] = 'f'};
    for (field->type = 0; field->type < sizeof letters; field->type++)
        if (letters[field->type] == letter && feed_type_size(field->type) == field->width)
            return;
    field->kind = FEED_NPY_UNREAD;
    field->unread = letter == 'c'                    ? "complex numbers"
                    : letter == 'M' || letter == 'm' ? "dates or times"
                    : letter == 'f'                  ? "long doubles"
                                                     : "a type that is not known";
}

/* Such as "<f4", "|S12" and "<M8[ns]". */
static int read_type(const char *text, feed_npy_field *field)
{
    bool ordered = *text && strchr("<>|=", *text);
    char letter = text[ordered], *end = NULL;
    if (letter == 'O')
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "it holds Python objects, which are pickled and could run any code; save "
                         "it again as numbers, or as strings with astype(str)");
    int64_t width =
        letter && isdigit((uint8_t)text[ordered + 1]) ? strtoll(text + ordered + 1, &end, 10) : 0;
    if (!end || (*end && *end != '[') || width > ITEM_LIMIT / 4)
        return feed_fail(FEED_ERR_DATA, "its header has the type '%.40s', which is not known",
                         text);
    field->width = field->size = (size_t)width * (letter == 'U' ? 4 : 1);
    field->swapped = *text == (BYTE_ORDER == LITTLE_ENDIAN ? '>' : '<');
    field->type = letter == 'U' ? FEED_TEXT : FEED_BYTES;
    field->kind = letter == 'U'   ? FEED_NPY_UTF32
                  : letter == 'S' ? FEED_NPY_BYTES
                  : letter == 'V' ? FEED_NPY_RAW
                                  : FEED_NPY_NUMBER;
    if (field->kind == FEED_NPY_NUMBER) {
        find_number_type(letter, field);
    } else if (!width) {
        field->kind = FEED_NPY_UNREAD;
        field->unread = "strings of no width";
    }
    return FEED_OK;
}

static int add_field(feed_npy_header *header, const feed_text *name, feed_npy_field field)
{
    if (header->field_count == FIELD_LIMIT)
        return feed_fail(FEED_ERR_UNSUPPORTED, "it has more than the limit of %d fields",
                         FIELD_LIMIT);
    if (name->failed ||
        FEED_RESERVE(header->fields, header->field_capacity, header->field_count + 1) ||
        !(field.name = strdup(feed_text_get(name))))
        return feed_fail_nomem();
    header->fields[header->field_count++] = field;
    return FEED_OK;
}

static void drop_fields(feed_npy_header *header, size_t kept)
{
    while (header->field_count > kept)
        free(header->fields[--header->field_count].name);
}

static int parse_type(parser *in, feed_text *name, int depth);

/* A name, or a title and a name. */
static int parse_name(parser *in, feed_text *name)
{
    if (!take(in, "("))
        return parse_string(in, name);
    size_t size = name->size;
    int status = parse_string(in, name);
    feed_text_cut(name, size);
    if (!status && !(status = expect(in, ",")))
        status = parse_string(in, name);
    return status ? status : expect(in, ")");
}

/* Repeats the member that has just been added, from the field `first` and the byte `offset` on. */
static int parse_member_shape(parser *in, const feed_text *name, bool is_structure, size_t first,
                              size_t offset)
{
    feed_npy_header *header = in->header;
    feed_npy_field field = {.kind = FEED_NPY_UNREAD,
                            "an array of structures",
                            .offset = offset,
                            .size = header->item_size - offset};
    if (!is_structure)
        field = header->fields[first];
    drop_fields(header, first);
    int status = parse_shape(in, FEED_MAX_RANK, &field.rank, field.shape);
    if (status || (status = multiply(field.rank, field.shape, ITEM_LIMIT, &field.size)))
        return status;
    header->item_size = offset + field.size;
    return add_field(header, name, field);
}

/* (name, type) or (name, type, shape). One with no name is padding. */
static int parse_member(parser *in, feed_text *name, int depth)
{
    feed_npy_header *header = in->header;
    size_t outer = name->size, first = header->field_count, offset = header->item_size;
    feed_text_append(name, ".", outer > 0);
    size_t unnamed = name->size;
    int status = expect(in, "(");
    if (status || (status = parse_name(in, name)) || (status = expect(in, ",")))
        return status;
    if (name->size > FEED_MAX_NAME_BYTES)
        return feed_fail(FEED_ERR_UNSUPPORTED, "a field's name is longer than %d bytes",
                         FEED_MAX_NAME_BYTES);
    bool is_structure = peek(in) == '[';
    status = parse_type(in, name, depth + 1);
    if (!status && take(in, ","))
        status = parse_member_shape(in, name, is_structure, first, offset);
    if (!status && header->item_size > ITEM_LIMIT)
        status = feed_fail(FEED_ERR_DATA, "its header gives a size past the limit");
    if (name->size == unnamed)
        drop_fields(header, first);
    feed_text_cut(name, outer);
    return status ? status : expect(in, ")");
}

/* Adds the type's fields at the end of the item. */
static int parse_type(parser *in, feed_text *name, int depth)
{
    if (take(in, "[")) {
        int status = depth < DEPTH_LIMIT ? FEED_OK : fail_syntax(in);
        while (!status && !take(in, "]"))
            if (!(status = parse_member(in, name, depth)))
                status = end_item(in, ']');
        return status;
    }
    feed_text text = {0};
    feed_npy_field field = {.offset = in->header->item_size};
    int status = parse_string(in, &text);
    if (!status)
        status = read_type(feed_text_get(&text), &field);
    feed_text_free(&text);
    in->header->item_size += field.size;
    return status ? status : add_field(in->header, name, field);
}

enum { DESCR, FORTRAN_ORDER, SHAPE, KEYS };

static int parse_entry(parser *in, feed_text *scratch, bool seen[KEYS])
{
    static const char *const keys[KEYS] = {"descr", "fortran_order", "shape"};
    int status = parse_string(in, scratch), key = 0;
    if (status || (status = expect(in, ":")))
        return status;
    while (key < KEYS && strcmp(keys[key], feed_text_get(scratch)) != 0)
        key++;
    feed_text_cut(scratch, 0);
    if (key == KEYS || seen[key])
        return fail_syntax(in);
    seen[key] = true;
    if (key == DESCR)
        return parse_type(in, scratch, 0);
    if (key == SHAPE)
        return parse_shape(in, FEED_MAX_RANK + 1, &in->header->rank, in->header->shape);
    in->header->fortran = take(in, "True");
    return in->header->fortran ? FEED_OK : expect(in, "False");
}

static int parse_dict(parser *in)
{
    feed_text scratch = {0};
    bool seen[KEYS] = {0};
    int status = expect(in, "{");
    while (!status && !take(in, "}"))
        if (!(status = parse_entry(in, &scratch, seen)))
            status = end_item(in, '}');
    feed_text_free(&scratch);
    bool whole = !peek(in) && seen[DESCR] && seen[FORTRAN_ORDER] && seen[SHAPE];
    return status || whole ? status : fail_syntax(in);
}

static int fail_cut_short(void)
{
    return feed_fail(FEED_ERR_DATA, "the file is cut short; fetch it again");
}

static int check_size(feed_npy_header *header, uint64_t file_size)
{
    size_t size = header->item_size, long_axes = 0;
    int status = multiply(header->rank, header->shape, SIZE_LIMIT, &size);
    for (int i = 0; i < header->rank; i++)
        long_axes += header->shape[i] > 1;
    header->fortran &= long_axes > 1 && size;
    if (status || size == file_size - header->start)
        return status;
    if (size > file_size - header->start)
        return fail_cut_short();
    return feed_fail(FEED_ERR_DATA,
                     "it has %" PRIu64 " bytes after its array; if several were saved to one file, "
                     "give each a file of its own",
                     file_size - header->start - size);
}

static int read_dict(feed_npy_header *header, const feed_set_file *file, int version, size_t size)
{
    char *text = calloc(size + 1, 1);
    if (!text)
        return feed_fail_nomem();
    parser in = {text, text, version == 3, header};
    int status = feed_set_file_read(file, text, size, header->start - size);
    if (!status && in.is_utf8 && feed_utf8_valid_prefix(text, size) < size)
        status = feed_fail(FEED_ERR_DATA, "its header is not UTF-8");
    if (!status)
        status = parse_dict(&in);
    free(text);
    return status;
}

int feed_npy_header_read(feed_npy_header *header, const feed_set_file *file)
{
    uint8_t prefix[PREFIX_SIZE];
    uint64_t file_size = feed_set_file_size(file);
    if (file_size < sizeof prefix)
        return fail_cut_short();
    int status = feed_set_file_read(file, prefix, sizeof prefix, 0);
    if (status)
        return status;
    if (memcmp(prefix, MAGIC, MAGIC_SIZE) != 0)
        return feed_fail(
            FEED_ERR_DATA, "%s",
            prefix[0] == 0x80
                ? "this is a pickle, which could run any code; write it with numpy.save"
                : "this is not a .npy file; for what tofile() wrote, use the source `raw`");
    int version = prefix[MAGIC_SIZE];
    if (version < 1 || version > 3 || prefix[MAGIC_SIZE + 1])
        return feed_fail(FEED_ERR_UNSUPPORTED, "it has version %d.%d, and 1.0 to 3.0 are read",
                         version, prefix[MAGIC_SIZE + 1]);
    size_t length_size = version == 1 ? 2 : 4;
    size_t size = feed_little_endian(prefix + MAGIC_SIZE + 2, length_size);
    header->start = MAGIC_SIZE + 2 + length_size + size;
    if (header->start > file_size)
        return fail_cut_short();
    if (size > HEADER_LIMIT)
        return feed_fail(FEED_ERR_UNSUPPORTED, "its header is longer than the limit of %d MiB",
                         HEADER_LIMIT >> 20);
    status = read_dict(header, file, version, size);
    return status ? status : check_size(header, file_size);
}

void feed_npy_header_free(feed_npy_header *header)
{
    drop_fields(header, 0);
    free(header->fields);
}

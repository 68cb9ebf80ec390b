#include "pipeline/base/json.h"

#include <errno.h>

#include "pipeline/base/text.h"

/* A malloc() that succeeds may set errno too, as it grows the heap by other means. The next attempt
 * then finds that memory free. */
enum { ATTEMPTS = 3 };

typedef struct {
    const char *at, *end;
    bool starved;
} json_input;

/* The only trace of a failed allocation is errno, which the next number in the text would reset.
 * So the parser gets a byte at a time. */
static size_t give_byte(void *buffer, size_t room, void *user)
{
    json_input *input = user;
    input->starved |= errno == ENOMEM;
    if (input->starved || input->at == input->end)
        return 0;
    *(char *)buffer = *input->at++;
    return 1;
}

int feed_json_parse(const char *text, size_t size, size_t flags, json_t **out, json_error_t *error)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        json_input input = {text, text + size};
        errno = 0;
        *out = json_load_callback(give_byte, &input, flags, error);
        if (!input.starved && errno != ENOMEM)
            return *out ? FEED_OK : FEED_ERR_DATA;
        json_decref(*out);
    }
    *out = NULL;
    return feed_fail_nomem();
}

static int take_bytes(const char *bytes, size_t size, void *text)
{
    feed_text_append(text, bytes, size);
    return 0;
}

int feed_json_write(const json_t *value, size_t flags, char **text)
{
    feed_text written = {0};
    if (json_dump_callback(value, take_bytes, &written, flags))
        written.failed = true;
    return feed_text_finish(&written, text);
}

/* Brings text to one form, so that what reads alike is alike. */
#include <string.h>

#include "ops/text/normalizer.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/transform.h"

enum { FORM_NFC, FORM_NFD, FORM_NFKC, FORM_NFKD, FORM_NONE };
static const char *const form_names[] = {"nfc", "nfd", "nfkc", "nfkd", "none", NULL};

typedef struct {
    feed_column_opts columns;
    int form;
    bool lowercase, strip_accents, strip_controls, strip_punctuation, collapse_whitespace;
} normalize_text_opts;

#define SWITCH(field, text) FEED_OPTION(normalize_text_opts, field, BOOL, text), .def = "false"

static const feed_option normalize_text_options[] = {
    {FEED_OPTION(normalize_text_opts, form, CHOICE, "the Unicode normal form"), .def = "nfc",
     .choices = form_names},
    {SWITCH(lowercase, "turn capitals into small letters")},
    {SWITCH(strip_accents, "remove nonspacing marks, as BERT does")},
    {SWITCH(strip_controls, "remove control and format characters, but for tabs and line ends")},
    {SWITCH(strip_punctuation, "put a space in place of punctuation and ASCII symbols")},
    {SWITCH(collapse_whitespace, "leave one space between words, and none at the ends")},
    FEED_COLUMN_OPTIONS("text"),
    {0},
};

static int normalize_text_init(feed_transform *transform)
{
    const normalize_text_opts *opts = transform->config.values;
    bool compatibly = opts->form == FORM_NFKC || opts->form == FORM_NFKD;
    const struct {
        feed_normal_step step;
        bool wanted;
    } steps[] = {
        {FEED_DROP_CONTROLS, opts->strip_controls},
        {compatibly ? FEED_DECOMPOSE_COMPATIBLY : FEED_DECOMPOSE,
         opts->form != FORM_NONE || opts->strip_accents},
        {FEED_LOWERCASE, opts->lowercase},
        {FEED_DROP_NONSPACING, opts->strip_accents},
        {FEED_COMPOSE, opts->form == FORM_NFC || opts->form == FORM_NFKC},
        {FEED_BLANK_PUNCTUATION, opts->strip_punctuation},
        {FEED_BLANK_SPACES, opts->collapse_whitespace},
    };
    feed_normalizer *normalizer = transform->state;
    normalizer->current = true;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < FEED_COUNT(steps); i++)
        if (steps[i].wanted)
            status = feed_normalizer_add(normalizer, steps[i].step);
    return status;
}

static void collapse(feed_draft *text)
{
    size_t kept = 0;
    char last = ' ';
    for (size_t i = 0; i < text->size; i++) {
        char byte = text->data[kept] = text->data[i];
        kept += byte != ' ' || last != ' ';
        last = byte;
    }
    text->size = kept - (kept && last == ' ');
}

static void release_room(void *room)
{
    feed_normal_room_destroy(room);
}

static int normalize_text_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const normalize_text_opts *opts = feed_step_opts(step);
    feed_normal_room *room =
        feed_work_scratch(work, step->transform->state, sizeof *room, release_room);
    feed_piece piece = {0};
    int status = room ? feed_row_text(row, opts->columns.column, &piece.text) : FEED_ERR_NOMEM;
    if (!status)
        status = feed_normalize(step->transform->state, &piece, room);
    if (status)
        return status;
    feed_slice text = piece.text;
    if (opts->collapse_whitespace) {
        collapse(&room->result);
        text.end = text.at + room->result.size;
    }
    return feed_row_put_string(row, feed_output_name(&opts->columns), FEED_TEXT, text.at,
                               feed_slice_size(text), work);
}

const feed_transform_def feed_transform_normalize_text = {
    .entry = {FEED_KIND_TRANSFORM, "normalize_text",
              "Brings text to a Unicode normal form, and at will to lower case and plain words.",
              .options = normalize_text_options, .options_size = sizeof(normalize_text_opts)},
    .state_size = sizeof(feed_normalizer),
    .init = normalize_text_init,
    .apply = normalize_text_apply,
};

#include "ops/text/unicode.h"

#include <pthread.h>

#include <utf8proc.h>

#include "pipeline/base/array.h"

#include "ops/text/unicode_tables.inc"

uint16_t feed_character_classes[0x110000];

/* Runs with no class are left alone, so most of the table never takes memory. */
static void fill_classes(void)
{
    for (size_t i = 0; i < FEED_COUNT(class_runs); i++) {
        uint16_t classes = class_runs[i] & ((1 << CLASS_BITS) - 1);
        size_t end = i + 1 < FEED_COUNT(class_runs) ? class_runs[i + 1] >> CLASS_BITS
                                                    : FEED_COUNT(feed_character_classes);
        for (size_t code = class_runs[i] >> CLASS_BITS; classes && code < end; code++)
            feed_character_classes[code] = classes;
    }
}

void feed_unicode_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_classes);
}

int32_t feed_lowercase(int32_t code)
{
    size_t low = 0, high = FEED_COUNT(late_lowercase) - 1;
    while (code >= late_lowercase[low][0] && low < high) {
        size_t middle = (low + high + 1) / 2;
        if (code < late_lowercase[middle][0])
            high = middle - 1;
        else
            low = middle;
    }
    return code == late_lowercase[low][0] ? late_lowercase[low][1] : utf8proc_tolower(code);
}

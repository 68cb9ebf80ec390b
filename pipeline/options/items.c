#include "pipeline/options/items.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

void feed_items_add(feed_items *items, const char *key, const char *text)
{
    feed_text *words = &items->words;
    size_t start = words->size;
    if (key)
        feed_text_append(words, key, strlen(key) + 1);
    size_t middle = words->size;
    feed_text_append(words, text, strlen(text) + 1);
    words->failed |= FEED_RESERVE(items->items, items->capacity, items->count + 1) != FEED_OK;
    if (!words->failed)
        items->items[items->count++] = (struct feed_item){start, middle};
}

const char *feed_item_key(const feed_items *items, size_t index)
{
    const struct feed_item *item = &items->items[index];
    return item->key < item->text ? items->words.data + item->key : NULL;
}

const char *feed_item_text(const feed_items *items, size_t index)
{
    return items->words.data + items->items[index].text;
}

void feed_items_free(feed_items *items)
{
    feed_text_free(&items->words);
    free(items->items);
    *items = (feed_items){0};
}

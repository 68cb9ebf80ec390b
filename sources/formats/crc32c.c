#include "sources/formats/crc32c.h"

#include <pthread.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define POLYNOMIAL UINT32_C(0x82f63b78)

/* tables[n][b] is the remainder of the byte b with n zero bytes after it. */
static uint32_t tables[8][256];

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int n = 0; n < 8; n++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            tables[n][byte] = crc;
        }
    }
}

static uint32_t crc32c_plain(const void *data, size_t size)
{
    const uint8_t *at = data;
    uint32_t crc = UINT32_MAX;
    for (; size >= 8; size -= 8, at += 8) {
        uint64_t before = crc;
        crc = 0;
        for (int i = 0; i < 8; i++)
            crc ^= tables[7 - i][(uint8_t)(before >> 8 * i) ^ at[i]];
    }
    for (; size; size--)
        crc = crc >> 8 ^ tables[0][(uint8_t)crc ^ *at++];
    return ~crc;
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(const void *data, size_t size)
{
    const uint8_t *at = data;
    uint64_t crc = UINT32_MAX;
    for (uint64_t word; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        crc = _mm_crc32_u64(crc, word);
    }
    for (; size; size--)
        crc = _mm_crc32_u8((uint32_t)crc, *at++);
    return ~(uint32_t)crc;
}
#endif

feed_crc32c feed_crc32c_for(feed_cpu_level level)
{
#ifdef __x86_64__
    if (level >= FEED_CPU_AVX2)
        return crc32c_sse42;
#endif
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    return crc32c_plain;
}

/* CRC-32C (Castagnoli), which zlib does not have. */
#ifndef FEED_SOURCES_FORMATS_CRC32C_H
#define FEED_SOURCES_FORMATS_CRC32C_H

#include <stddef.h>
#include <stdint.h>

#include "pipeline/base/cpu.h"

typedef uint32_t (*feed_crc32c)(const void *data, size_t size);

feed_crc32c feed_crc32c_for(feed_cpu_level level);

#endif

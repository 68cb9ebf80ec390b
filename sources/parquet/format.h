/* The numbers of Parquet's format, as parquet.thrift and Thrift's compact protocol have them. */
#ifndef FEED_SOURCES_PARQUET_FORMAT_H
#define FEED_SOURCES_PARQUET_FORMAT_H

#define FEED_PARQUET_MAGIC "PAR1"

typedef enum {
    FEED_THRIFT_STOP,
    FEED_THRIFT_TRUE,
    FEED_THRIFT_FALSE,
    FEED_THRIFT_BYTE,
    FEED_THRIFT_I16,
    FEED_THRIFT_I32,
    FEED_THRIFT_I64,
    FEED_THRIFT_DOUBLE,
    FEED_THRIFT_BINARY,
    FEED_THRIFT_LIST,
    FEED_THRIFT_SET,
    FEED_THRIFT_MAP,
    FEED_THRIFT_STRUCT,
} feed_thrift_type;

typedef enum {
    FEED_PQ_BOOLEAN,
    FEED_PQ_INT32,
    FEED_PQ_INT64,
    FEED_PQ_INT96,
    FEED_PQ_FLOAT,
    FEED_PQ_DOUBLE,
    FEED_PQ_BYTE_ARRAY,
    FEED_PQ_FIXED_BYTES,
} feed_pq_physical;

typedef enum { FEED_PQ_REQUIRED, FEED_PQ_OPTIONAL, FEED_PQ_REPEATED } feed_pq_repetition;

/* The members of the union LogicalType. */
typedef enum {
    FEED_PQ_NO_LOGICAL = 0,
    FEED_PQ_STRING = 1,
    FEED_PQ_MAP = 2,
    FEED_PQ_LIST = 3,
    FEED_PQ_ENUM = 4,
    FEED_PQ_DECIMAL = 5,
    FEED_PQ_DATE = 6,
    FEED_PQ_TIME = 7,
    FEED_PQ_TIMESTAMP = 8,
    FEED_PQ_INTEGER = 10,
    FEED_PQ_ALL_NULL = 11,
    FEED_PQ_JSON = 12,
    FEED_PQ_BSON = 13,
    FEED_PQ_UUID = 14,
    FEED_PQ_FLOAT16 = 15,
} feed_pq_logical;

typedef enum {
    FEED_PQ_PLAIN = 0,
    FEED_PQ_PLAIN_DICTIONARY = 2,
    FEED_PQ_RLE = 3,
    FEED_PQ_BIT_PACKED = 4,
    FEED_PQ_DELTA_BINARY_PACKED = 5,
    FEED_PQ_DELTA_LENGTH_BYTE_ARRAY = 6,
    FEED_PQ_DELTA_BYTE_ARRAY = 7,
    FEED_PQ_RLE_DICTIONARY = 8,
    FEED_PQ_BYTE_STREAM_SPLIT = 9,
} feed_pq_encoding;

typedef enum {
    FEED_PQ_UNCOMPRESSED,
    FEED_PQ_SNAPPY,
    FEED_PQ_GZIP,
    FEED_PQ_LZO,
    FEED_PQ_BROTLI,
    FEED_PQ_LZ4,
    FEED_PQ_ZSTD,
    FEED_PQ_LZ4_RAW,
} feed_pq_codec;

typedef enum {
    FEED_PQ_DATA_PAGE,
    FEED_PQ_INDEX_PAGE,
    FEED_PQ_DICTIONARY_PAGE,
    FEED_PQ_DATA_PAGE_V2,
} feed_pq_page_type;

#endif

# Cleans a corpus of gzipped JSON lines, each with a `text`, into Parquet shards:
#
#     feedline export clean_corpus.yaml clean.parquet --shard-size 256MiB
pipeline:
  - jsonl: {path: "corpus/*.jsonl.gz", interleave: 4} # four files are unpacked at once
  - filter: {column: text, min_length: 200, max_length: 100000} # in characters
  - unique: text # the first of equal texts stays

# Packed batches for a language model, three documents of `web` to one of `books`. Each line of the
# files is an object with a "text". The tokenizer is that of openai-community/gpt2.
seed: 7
epoch_batches: 100
pipeline:
  - mix:
      weights: [3, 1]
      inputs:
        - [jsonl: {path: "web/*.jsonl.gz", shuffle: true}, select: text, repeat]
        - [jsonl: {path: "books/*.jsonl.gz", shuffle: true}, select: text, repeat]
  - shuffle: 1000
  - map:
      name: tokenize
      ops:
        - tokenize: {tokenizer: gpt2/tokenizer.json, special_tokens: false}
  - pack_sequences: {length: 1024, separator: 50256, labels: true}
  - batch: 8

# Tells the topic of a news item by the mean of its tokens' embeddings:
#
#     feedline train news_topics.yaml
#
# news.csv is in the form of AG News: a topic from 1 to 4, a title and a description, with no header.
# The tokenizer is that of google-bert/bert-base-uncased.
seed: 7
train:
  - csv:
      path: news.csv
      names: [label, title, description]
      index: true
      split: [0, 0.9]
      shuffle: true
  - &prepare
    map:
      ops:
        - lookup: {column: label, vocabulary: [1, 2, 3, 4]}
        - join: [title, description]
        - tokenize: {tokenizer: bert-base-uncased/tokenizer.json, special_tokens: false}
  - select: [input_ids, label]
  - batch: {size: 32, pad: 0}
test:
  - csv: {path: news.csv, names: [label, title, description], index: true, split: [0.9, 1]}
  - *prepare
  - select: [input_ids, label]
  - batch: {size: 256, pad: 0}

input: input_ids
model:
  - embedding: {vocabulary: 30522, features: 32}
  - global_avg_pool
  - fully_connected: 4
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.003}}
epochs: 4

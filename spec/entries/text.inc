/* Text. */
ENTRY(feed_transform_def, feed_transform_chat)
ENTRY(feed_transform_def, feed_transform_join)
ENTRY(feed_transform_def, feed_transform_lookup)
ENTRY(feed_transform_def, feed_transform_normalize_text)
ENTRY(feed_transform_def, feed_transform_tokenize)
ENTRY(feed_dataset_def, feed_operator_pack_examples)
ENTRY(feed_dataset_def, feed_operator_pack_sequences)
ENTRY(feed_entry, feed_writer_vocabulary)

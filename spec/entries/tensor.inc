/* Transforms of tensors, and of any row. */

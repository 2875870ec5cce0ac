//! What a file keeps of a model: its tensors and random streams, by name and without their types.

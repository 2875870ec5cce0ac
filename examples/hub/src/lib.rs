//! Finds a pretrained model's files, in a folder or on the Hugging Face hub.

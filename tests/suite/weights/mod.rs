//! Loading and saving weights.

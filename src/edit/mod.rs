//! Edits that make a new model from an old one.

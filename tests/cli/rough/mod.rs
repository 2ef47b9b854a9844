//! Programs that behave badly.

//! Experiments of several steps, noisy verdicts, and resuming.

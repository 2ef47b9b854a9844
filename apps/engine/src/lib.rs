//! A small compiler and runtime for training steps.

pub mod cpu;
pub mod device;

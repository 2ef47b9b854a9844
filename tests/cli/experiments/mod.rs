//! Builds, chains of cases, seeds, curves, noise, and runs that are resumed.

mod after;
mod attempts;
mod between;
mod noise;
mod points;
mod repeat_over;
mod resume;
mod setup;
mod storage;

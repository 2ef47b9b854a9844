//! The accelerator suite's networks and losses against PyTorch's.

mod autocast;
mod exact;
mod full_size;
mod narrow;

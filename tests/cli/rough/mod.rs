//! Programs that behave badly, and xruns that meet.

#[cfg(target_os = "linux")]
mod children;
#[cfg(target_os = "linux")]
mod locks;
mod output;
mod surroundings;

//! Programs that behave badly, and xruns that meet.

#[cfg(target_os = "linux")]
mod children;
#[cfg(target_os = "linux")]
mod locks;
mod logs;
mod output;
#[cfg(target_os = "linux")]
mod signals;
mod surroundings;
#[cfg(target_os = "linux")]
mod suspension;

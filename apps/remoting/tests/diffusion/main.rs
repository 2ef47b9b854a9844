//! `xrun-remoting stable-diffusion` on a tiny seeded pipeline, which `fixture/make.py` wrote.

mod drawing;
mod model;
mod refusals;

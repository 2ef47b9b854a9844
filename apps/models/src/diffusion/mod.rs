//! The three networks of Stable Diffusion.

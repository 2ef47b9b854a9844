mod channels;
mod config;

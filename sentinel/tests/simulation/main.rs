//! Real Sentinels and model data nodes on a simulated network.

mod faults;
mod host;
mod lossless;
mod node;
mod scenarios;
mod server;
mod world;

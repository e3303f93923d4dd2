//! Real Sentinels and model data nodes on a simulated network.

mod faults;
mod host;
mod node;
mod scenarios;
mod world;

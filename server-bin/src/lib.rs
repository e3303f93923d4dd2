//! The Cinnabar data server.

pub mod config;

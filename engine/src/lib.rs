//! Commands, client state and settings of the Cinnabar data server.

pub mod settings;

//! What must hold when several threads work in one engine, checked through the public API.

mod atomicity;
mod history;
mod pushes;
mod replay;
mod support;

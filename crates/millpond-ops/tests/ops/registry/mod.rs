//! Names, reloads, sampling, and the registry's end.

mod closing;
mod isolation;
mod lifetimes;
mod names;
mod reloads;
mod sampling;
mod sources;
mod unheard;

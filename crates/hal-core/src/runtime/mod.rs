//! The safe handles.

pub(crate) mod across;
pub(crate) mod adopt;
pub(crate) mod args;
pub(crate) mod backends;
pub(crate) mod buffer;
pub(crate) mod commands;
pub(crate) mod device;
pub(crate) mod element;
pub(crate) mod engine;
pub(crate) mod event;
pub(crate) mod grid;
pub(crate) mod image;
pub(crate) mod indirect;
pub(crate) mod launch;
pub(crate) mod lend;
pub(crate) mod mapping;
pub(crate) mod program;
pub(crate) mod queue;
pub(crate) mod readback;
pub(crate) mod recording;
pub(crate) mod support;

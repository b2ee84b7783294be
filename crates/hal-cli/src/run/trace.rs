//! `--trace`.

use std::io::{self, Seek};
use std::path::Path;

use tracing_chrome::ChromeLayerBuilder;
use tracing_subscriber::layer::SubscriberExt;

use crate::failure::{Failure, Result};
use crate::output::Destination;

/// Runs `work`, and saves its spans if it succeeds.
pub(super) fn record(path: &Path, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let destination = Destination::new(path)?;
    let files = tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file)));
    let (for_writing, mut spans) = files.map_err(|error| Failure::file(path, error))?;
    let (layer, flush) = ChromeLayerBuilder::new()
        .writer(for_writing)
        .include_args(true)
        .include_locations(false)
        .build();
    let result =
        tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), work);
    drop(flush);
    result?;
    destination
        .write(|file| spans.rewind().and_then(|()| io::copy(&mut spans, file)).map(drop))?
        .commit()
}

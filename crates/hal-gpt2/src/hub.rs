//! Finding a model's files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use hf_hub::api::sync::ApiBuilder;
use indicatif::{ProgressBar, ProgressStyle};

/// A file of the model in a folder, or of the one with this name on Hugging Face.
pub(crate) fn read(model: &str, file: &str) -> Result<Vec<u8>> {
    let path = if Path::new(model).is_dir() {
        Path::new(model).join(file)
    } else {
        fetch(model, file).with_context(|| {
            format!("{model} is no folder, and its {file} could not be downloaded")
        })?
    };
    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}

/// hf-hub's own download needs headers on a ranged reply, which mirrors leave out.
fn fetch(model: &str, file: &str) -> Result<PathBuf> {
    let cache = hf_hub::Cache::from_env();
    let folder = cache
        .path()
        .with_file_name("hal-gpt2")
        .join(hf_hub::Repo::model(model.into()).folder_name());
    let path = cache.model(model.into()).get(file).unwrap_or_else(|| folder.join(file));
    if path.is_file() {
        return Ok(path);
    }
    let mut request = ureq::get(&ApiBuilder::from_env().build()?.model(model.into()).url(file));
    if let Some(token) = cache.token() {
        request = request.set("Authorization", &format!("Bearer {token}"));
    }
    let response = request.call()?;
    let bytes = response.header("Content-Length").and_then(|bytes| bytes.parse().ok());
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let progress =
        ProgressBar::new(bytes.unwrap_or(0)).with_style(style).with_message(file.to_owned());
    eprintln!("downloading {file} to {}", folder.display());
    fs::create_dir_all(&folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
    io::copy(&mut progress.wrap_read(response.into_reader()), &mut draft)?;
    draft.persist(&path)?;
    Ok(path)
}

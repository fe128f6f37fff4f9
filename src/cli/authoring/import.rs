//! `import`: converts other tools' files to a rules table. If the conversion fails, no table is printed.

use std::path::PathBuf;

use crate::cli::Failure;
use crate::cli::session::Options;
use crate::cli::terminal::{TextFile, print};
use crate::import::{self, ImportJob};
use crate::rules::Glob;

pub fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

pub fn glob(text: &str) -> Result<String, String> {
    Glob::new(text).map(|_| text.into()).map_err(|(message, _)| message.into())
}

pub fn run(
    options: &Options,
    paths: &[PathBuf],
    bucket: Option<&str>,
    variables: &[(String, String)],
) -> Result<(), Failure> {
    let read = |path: &_, limits| {
        TextFile::read(path, limits).map_err(Failure::report).ok().map(|source| (source.name, source.text))
    };
    let (files, table) =
        import::import(&ImportJob { paths, bucket, variables, owner: &options.settings.owner, read: &read });
    for file in files {
        TextFile::new(&file.name, &file.text).show(&file.findings);
    }
    print(&table.map_err(Failure::Message)?)
}

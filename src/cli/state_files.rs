//! Finds and reads the Terraform states that a user names.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::terminal::{Failure, counted, say};
use crate::dependents::terraform_state::{PIPED, State};
use crate::document::{self, Limits, printable};
use crate::model::Owner;

const LIMITS: Limits = Limits { mebibytes: 256, ..Limits::GENERATED };

/// Each path is a file, a folder or `-`. One bad file fails them all, because its resources would be unprotected.
pub fn read(paths: &[PathBuf], owner: &Owner) -> Result<Vec<State>, Failure> {
    let mut states = Vec::new();
    for path in paths {
        let mut files = Vec::new();
        if path.is_dir() {
            find_in(path, &mut files, &mut HashSet::new()).map_err(|error| unusable(path, format!("{error}")))?;
        } else {
            files.push(path.clone());
        }
        if files.is_empty() {
            return Err(unusable(path, "the folder has no *.tfstate or *.json file; check the path".into()));
        }
        files.sort();
        for file in files {
            let state = read_file(&file, owner).map_err(|why| unusable(&file, why))?;
            if let Some(first) = state.unidentified.first() {
                say(&printable(&format!(
                    "warning: {} has {} that tagwright cannot identify, such as {first}; if the table covers them, \
                     add them to its `ignore`",
                    state.name,
                    counted(state.unidentified.len(), "tagged resource")
                )));
            }
            states.push(state);
        }
    }
    Ok(states)
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { PIPED.into() } else { path.display().to_string() }
}

fn unusable(path: &Path, why: String) -> Failure {
    Failure::message(format!("cannot read a Terraform state from {}: {why}", name_of(path)))
}

/// `seen` stops a symbolic link from leading round in a circle.
fn find_in(folder: &Path, files: &mut Vec<PathBuf>, seen: &mut HashSet<PathBuf>) -> io::Result<()> {
    if !seen.insert(folder.canonicalize()?) {
        return Ok(());
    }
    for entry in folder.read_dir()? {
        let entry = entry?;
        let path = entry.path();
        if !path.is_dir() {
            files.extend(path.extension().is_some_and(|end| end == "tfstate" || end == "json").then(|| path.clone()));
        } else if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            find_in(&path, files, seen)?;
        }
    }
    Ok(())
}

/// Errors here show no excerpt, unlike those for other files, because a state holds secrets.
fn read_file(path: &Path, owner: &Owner) -> Result<State, String> {
    let too_large = || format!("it exceeds the limit of {} MiB; split the state", LIMITS.mebibytes);
    if path.metadata().is_ok_and(|file| file.len() > LIMITS.bytes() as u64) {
        return Err(too_large());
    }
    let bytes = document::read_bytes(path, LIMITS).map_err(|error| format!("{error}; check the path"))?;
    if bytes.len() > LIMITS.bytes() {
        return Err(too_large());
    }
    let text = document::decode(bytes, LIMITS).map_err(|mistake| format!("{}; {}", mistake.message, mistake.fix))?;
    State::parse(&name_of(path), &text, owner)
}

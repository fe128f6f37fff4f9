//! The marker tag, and the one place that decides whether a tag is ours.
//!
//! Version 1 is `1:`, one hex digit for the width of an entry, `:`, and the entries in order. An entry is
//! the start of the URL-safe base64 of SHA-256 over resource, key and value, with NUL between them. So a
//! marker that is copied to another resource, or a value that someone edits, claims nothing.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::Terms;
use crate::model::Tags;

const ROOM: usize = 252;
/// 60 bits while they fit. 49 entries still get 30 bits each.
const WIDTHS: std::ops::RangeInclusive<usize> = 5..=10;

#[derive(Clone, Debug)]
pub struct Ownership {
    resource: String,
    entries: Vec<String>,
    /// The marker's key, unless it must be left as it is.
    pub marker_key: Option<String>,
    /// A later version of tagwright wrote the marker, so what it claims is not known.
    pub from_the_future: bool,
}

impl Ownership {
    pub fn read(terms: &Terms, resource: &str, tags: &Tags) -> Self {
        let ownership = Self::of_marker(terms, resource, tags.get(&terms.owner.marker_key()).map(String::as_str));
        if terms.prune { ownership } else { ownership.set_aside() }
    }

    /// Whether or not the table prunes.
    pub fn of_marker(terms: &Terms, resource: &str, marker: Option<&str>) -> Self {
        let marker = marker.and_then(|value| value.split_once(':'));
        let from_the_future =
            marker.is_some_and(|(version, _)| version.parse::<u32>().is_ok_and(|version| version > 1));
        let entries = marker.filter(|(version, _)| *version == "1").and_then(|(_, rest)| entries(rest));
        Self {
            resource: resource.into(),
            entries: entries.unwrap_or_default(),
            marker_key: (!from_the_future).then(|| terms.owner.marker_key()),
            from_the_future,
        }
    }

    /// Claims nothing, and leaves the marker as it is.
    pub fn set_aside(self) -> Self {
        Self { entries: Vec::new(), marker_key: None, from_the_future: false, ..self }
    }

    /// Whether tagwright added this key and wrote this value.
    pub fn claims(&self, key: &str, value: &str) -> bool {
        if self.entries.is_empty() {
            return false;
        }
        let digest = self.digest(key, value);
        self.entries.iter().any(|entry| digest.starts_with(entry))
    }

    /// The marker that claims exactly these tags; none if there are none.
    pub fn marker<'a>(&self, tags: impl Iterator<Item = (&'a String, &'a String)>) -> Option<String> {
        let mut digests: Vec<_> = tags.map(|(key, value)| self.digest(key, value)).collect();
        digests.sort();
        let width = ROOM.checked_div(digests.len())?.clamp(*WIDTHS.start(), *WIDTHS.end());
        Some(digests.iter().fold(format!("1:{width:x}:"), |marker, digest| marker + &digest[..width]))
    }

    fn digest(&self, key: &str, value: &str) -> String {
        URL_SAFE_NO_PAD.encode(Sha256::digest([&self.resource, key, value].join("\0")))
    }
}

/// A damaged marker claims nothing.
fn entries(text: &str) -> Option<Vec<String>> {
    let (width, entries) = text.split_once(':')?;
    let width = usize::from_str_radix(width, 16).ok().filter(|width| WIDTHS.contains(width))?;
    let whole = entries.is_ascii() && entries.len().is_multiple_of(width);
    whole.then(|| (0..entries.len()).step_by(width).map(|start| entries[start..start + width].into()).collect())
}

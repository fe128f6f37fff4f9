//! The marker tag, `tagwright:managed`, which records the tags that tagwright added. Only this module decides whether a
//! tag is tagwright's.
//!
//! The marker's value is `1:`, one hex digit for the length of an entry, `:`, and then one entry for each tag, sorted.
//! An entry is the start of a SHA-256 hash, in URL-safe base64. The hash covers the resource's name and the tag's key
//! and value, joined by NUL. So a tag stops counting as tagwright's if someone edits its value, or copies it and the
//! marker to another resource.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::Terms;
use crate::model::Tags;

const MAX_ENTRIES_LENGTH: usize = 252;
/// The length of one entry, in base64 characters. It is 10 (60 bits) for up to 25 tags, and shrinks for more tags so
/// that the marker fits in a tag value. At the maximum of 49 tags, it is 5 (30 bits).
const WIDTHS: std::ops::RangeInclusive<usize> = 5..=10;

#[derive(Clone, Debug)]
pub struct Ownership {
    resource: String,
    entries: Vec<String>,
    /// The marker's tag key, or `None` if the marker must not be written or removed.
    pub marker_key: Option<String>,
    /// True if a newer release of tagwright wrote the marker, in a format that this release cannot read.
    pub has_newer_format: bool,
}

impl Ownership {
    pub fn read(terms: &Terms, resource: &str, tags: &Tags) -> Self {
        let ownership = Self::of_marker(terms, resource, tags.get(&terms.owner.marker_key()).map(String::as_str));
        if terms.prune { ownership } else { ownership.set_aside() }
    }

    /// Parses a marker value. Unlike `read`, this ignores the table's `prune` setting.
    pub fn of_marker(terms: &Terms, resource: &str, marker: Option<&str>) -> Self {
        let marker = marker.and_then(|value| value.split_once(':'));
        let has_newer_format =
            marker.is_some_and(|(version, _)| version.parse::<u32>().is_ok_and(|version| version > 1));
        let entries = marker.filter(|(version, _)| *version == "1").and_then(|(_, rest)| entries(rest));
        Self {
            resource: resource.into(),
            entries: entries.unwrap_or_default(),
            marker_key: (!has_newer_format).then(|| terms.owner.marker_key()),
            has_newer_format,
        }
    }

    /// Ignores the marker: no tag counts as tagwright's, and the marker itself is never changed.
    pub fn set_aside(self) -> Self {
        Self { entries: Vec::new(), marker_key: None, has_newer_format: false, ..self }
    }

    /// True if tagwright added this key and wrote this value.
    pub fn claims(&self, key: &str, value: &str) -> bool {
        if self.entries.is_empty() {
            return false;
        }
        let digest = self.digest(key, value);
        self.entries.iter().any(|entry| digest.starts_with(entry))
    }

    /// The marker value that records exactly these tags, or `None` if there are no tags.
    pub fn marker<'a>(&self, tags: impl Iterator<Item = (&'a String, &'a String)>) -> Option<String> {
        let mut digests: Vec<_> = tags.map(|(key, value)| self.digest(key, value)).collect();
        digests.sort();
        let width = MAX_ENTRIES_LENGTH.checked_div(digests.len())?.clamp(*WIDTHS.start(), *WIDTHS.end());
        Some(digests.iter().fold(format!("1:{width:x}:"), |marker, digest| marker + &digest[..width]))
    }

    fn digest(&self, key: &str, value: &str) -> String {
        let parts = [self.resource.as_str(), "\0", key, "\0", value];
        let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        // Nine bytes make twelve characters, which is more than the longest entry.
        URL_SAFE_NO_PAD.encode(&hash[..9])
    }
}

/// Splits a marker into its entries. Returns `None` if the marker is malformed, and then no tag counts as tagwright's.
fn entries(text: &str) -> Option<Vec<String>> {
    let (width, entries) = text.split_once(':')?;
    let width = usize::from_str_radix(width, 16).ok().filter(|width| WIDTHS.contains(width))?;
    let whole = entries.is_ascii() && entries.len().is_multiple_of(width);
    whole.then(|| (0..entries.len()).step_by(width).map(|start| entries[start..start + width].into()).collect())
}

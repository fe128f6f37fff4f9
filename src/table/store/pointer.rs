//! The pointer that the main parameter holds when the table is too large for one parameter.
//!
//! Version 1 is `{"tagwright_pointer":1,"sha256":…,"id":…,"parts":N}`. The table is gzipped, encoded in base64 and
//! split into the parameters `NAME/parts/ID/0` to `N-1`. The id is a hash of the encoded text and of any KMS key, so
//! parts with the same name always have the same content. A part is rewritten only to encrypt it.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::document::Limits;

const MAX_PARTS: usize = 400;
/// Room for the table, its lookup rows, and the comment lines that carry those rows and an undo's mark.
const MAX_TEXT_BYTES: usize = (Limits::TYPED.mebibytes << 20) + super::lookup_rows::MAX_BYTES + 1024;
const ID_LENGTH: usize = 24;
const COPY: &str = "-copy";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    tagwright_pointer: u32,
    sha256: String,
    id: String,
    parts: usize,
}

pub fn sha256(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Pointer {
    /// Parses a parameter's value. Returns None if the value is the table's own text, and not a pointer.
    pub fn parse(value: &str) -> Result<Option<Self>, String> {
        let json = serde_json::from_str::<serde_json::Value>(value).unwrap_or_default();
        let Some(version) = json.get("tagwright_pointer") else { return Ok(None) };
        if version != 1 {
            return Err(format!("its pointer has version {version}, which needs a newer tagwright"));
        }
        let is_valid = |pointer: &Self| pointer.parts <= MAX_PARTS && is_id(&pointer.id);
        Self::deserialize(&json).ok().filter(is_valid).map(Some).ok_or_else(|| "its pointer was edited".into())
    }

    pub fn part_names(&self, parameter: &str) -> Vec<String> {
        (0..self.parts).map(|index| format!("{}/{}/{index}", parts_path(parameter), self.id)).collect()
    }

    pub fn assemble(&self, encoded: &str) -> Result<String, String> {
        let mut text = String::new();
        let unpacked = STANDARD.decode(encoded).ok().and_then(|packed| {
            flate2::read::GzDecoder::new(packed.as_slice()).take(MAX_TEXT_BYTES as u64).read_to_string(&mut text).ok()
        });
        unpacked
            .filter(|_| sha256(&text) == self.sha256)
            .map(|_| text)
            .ok_or_else(|| "its parts do not match their checksum".into())
    }
}

/// The path under which the parts are stored. Parameter Store requires a name with a path to start with a slash.
pub fn parts_path(parameter: &str) -> String {
    let root = if parameter.starts_with('/') || parameter.starts_with("arn:") { "" } else { "/" };
    format!("{root}{parameter}/parts")
}

/// Prepares a table for storing. Returns the main parameter's value, and the name and value of each part, if any.
pub fn pack(text: &str, parameter: &str, key: Option<&str>) -> std::io::Result<(String, Vec<(String, String)>)> {
    /// The most bytes that a parameter in the free standard tier can hold.
    const MAX_VALUE_BYTES: usize = 4096;
    // Parameter Store takes `{{…}}` for a reference to another parameter, and rejects the value. So a table that
    // contains `{{` is stored as encoded parts, even if it is small.
    if text.len() <= MAX_VALUE_BYTES && !text.contains("{{") {
        return Ok((text.into(), Vec::new()));
    }
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::best()).read_to_end(&mut packed)?;
    let encoded = STANDARD.encode(packed);
    let pointer = Pointer {
        tagwright_pointer: 1,
        sha256: sha256(text),
        id: sha256(&[&encoded, key.unwrap_or_default()].concat())[..ID_LENGTH].into(),
        parts: encoded.len().div_ceil(MAX_VALUE_BYTES),
    };
    if pointer.parts > MAX_PARTS {
        return Err(std::io::Error::other(format!(
            "the table and its lookup files exceed the limit of {MAX_PARTS} parameters when compressed; nothing was \
             stored, so remove some rows"
        )));
    }
    let parts = encoded.as_bytes().chunks(MAX_VALUE_BYTES).map(|part| String::from_utf8_lossy(part).into());
    Ok((serde_json::to_string(&pointer)?, pointer.part_names(parameter).into_iter().zip(parts).collect()))
}

/// The name of the temporary copy that stands in for a part while the part is being encrypted.
pub fn copy_of(part: &str) -> String {
    format!("{part}{COPY}")
}

/// Turns the name of a part's copy into the name of the part. Any other name is returned unchanged.
pub fn original_of(name: &str) -> &str {
    name.strip_suffix(COPY).unwrap_or(name)
}

/// True if `name` has the form of a part's name, or of the name of a part's copy. The cleanup of old parts checks this,
/// so that it never deletes someone else's parameter under the same path.
pub fn is_part(parameter: &str, name: &str) -> bool {
    let name = original_of(name);
    let id_and_index =
        name.strip_prefix(&parts_path(parameter)).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
    id_and_index.is_some_and(|(id, index)| is_id(id) && index.parse::<usize>().is_ok())
}

fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

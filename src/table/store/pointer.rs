//! What the parameter holds when the table does not fit in it.
//!
//! Version 1 is `{"tagwright_pointer":1,"sha256":…,"id":…,"parts":N}`. The table is gzipped, encoded in
//! base64 and cut into `NAME/parts/ID/0` to `N-1`. The id is a hash of the encoded text and of any KMS
//! key, so a part's name fixes its content. A part is written again only to encrypt it.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::document::Limits;

const MAX_PARTS: usize = 400;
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
    /// None if the value is a table as written.
    pub fn parse(value: &str) -> Result<Option<Self>, String> {
        let json = serde_json::from_str::<serde_json::Value>(value).unwrap_or_default();
        let Some(version) = json.get("tagwright_pointer") else { return Ok(None) };
        if version != 1 {
            return Err(format!("its pointer has version {version}, which needs a newer tagwright"));
        }
        let sound = |pointer: &Self| pointer.parts <= MAX_PARTS && is_id(&pointer.id);
        Self::deserialize(&json).ok().filter(sound).map(Some).ok_or_else(|| "its pointer was edited".into())
    }

    pub fn part_names(&self, parameter: &str) -> Vec<String> {
        (0..self.parts).map(|index| format!("{}/{}/{index}", parts_path(parameter), self.id)).collect()
    }

    pub fn assemble(&self, encoded: &str) -> Result<String, String> {
        let mut text = String::new();
        let unpacked = STANDARD.decode(encoded).ok().and_then(|packed| {
            flate2::read::GzDecoder::new(packed.as_slice())
                .take(Limits::TYPED.bytes() as u64)
                .read_to_string(&mut text)
                .ok()
        });
        unpacked
            .filter(|_| sha256(&text) == self.sha256)
            .map(|_| text)
            .ok_or_else(|| "its parts do not match their checksum".into())
    }
}

/// Only a name that starts with a slash can have others below it.
pub fn parts_path(parameter: &str) -> String {
    let root = if parameter.starts_with('/') || parameter.starts_with("arn:") { "" } else { "/" };
    format!("{root}{parameter}/parts")
}

/// The parameter's value for a table, and the name and value of each part that it needs.
pub fn pack(text: &str, parameter: &str, key: Option<&str>) -> std::io::Result<(String, Vec<(String, String)>)> {
    /// The most that a parameter of the free, standard tier holds.
    const ROOM: usize = 4096;
    // Parameter Store takes `{{…}}` for a reference to another parameter, and refuses it.
    if text.len() <= ROOM && !text.contains("{{") {
        return Ok((text.into(), Vec::new()));
    }
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::best()).read_to_end(&mut packed)?;
    let encoded = STANDARD.encode(packed);
    let pointer = Pointer {
        tagwright_pointer: 1,
        sha256: sha256(text),
        id: sha256(&[&encoded, key.unwrap_or_default()].concat())[..ID_LENGTH].into(),
        parts: encoded.len().div_ceil(ROOM),
    };
    let parts = encoded.as_bytes().chunks(ROOM).map(|part| String::from_utf8_lossy(part).into());
    Ok((serde_json::to_string(&pointer)?, pointer.part_names(parameter).into_iter().zip(parts).collect()))
}

/// Where a part is kept while it is being encrypted.
pub fn copy_of(part: &str) -> String {
    format!("{part}{COPY}")
}

/// The part that has this name, or whose copy has.
pub fn original_of(name: &str) -> &str {
    name.strip_suffix(COPY).unwrap_or(name)
}

/// Whether `name` has the form of a part or its copy, so that nothing else under the same path is ever cleared away.
pub fn is_part(parameter: &str, name: &str) -> bool {
    let name = original_of(name);
    let place = name.strip_prefix(&parts_path(parameter)).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
    place.is_some_and(|(id, index)| is_id(id) && index.parse::<usize>().is_ok())
}

fn is_id(text: &str) -> bool {
    text.len() == ID_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

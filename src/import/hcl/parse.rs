//! Parses HCL, keeping the repeated object keys that Terraform accepts and the parser refuses.

use hcl_edit::structure::Body;

use crate::import::Import;
use crate::import::value::At;

const TWIN: &str = "tagwright-twin-";
const MAX_TWINS: usize = 200;

/// A key as it was written, before it was renamed to get it past the parser.
pub fn original_key(key: &str) -> &str {
    key.strip_prefix(TWIN).and_then(|rest| rest.split_once('-')).map_or(key, |(_, key)| key)
}

impl Import<'_> {
    pub(super) fn parse_hcl(&mut self, file: usize) -> Option<Body> {
        let mut text = self.files[file].text.clone();
        for twin in 0.. {
            let error = match hcl_edit::parser::parse_body(&text) {
                Ok(body) => return Some(body),
                Err(error) => error,
            };
            let offset = error.location().offset();
            let key = offset + usize::from(text.get(offset..).is_some_and(|rest| rest.starts_with('"')));
            // Terraform 0.11 wrote maps as blocks.
            let in_targets = || {
                text.get(..offset)
                    .and_then(|before| before.rsplit_once('{'))
                    .is_some_and(|(before, _)| before.trim_end().ends_with("target_tags"))
            };
            let repeated = error.message().contains("redefined object key")
                || error.message().contains("redefined attribute") && in_targets();
            if twin == MAX_TWINS || !repeated || text[offset..].starts_with('(') || !text.is_char_boundary(key) {
                let mend = if error.line().contains(['“', '”']) {
                    "retype the smart quotes as straight ones"
                } else {
                    "check it with `terraform validate`"
                };
                self.error(
                    At::Bytes(file, offset, offset + 1),
                    format!("this is not valid Terraform: {}", error.message()),
                    mend,
                );
                break;
            }
            let renaming = format!("{TWIN}{twin}-");
            text.insert_str(key, &renaming);
            self.insertions.push((file, key, renaming.len()));
        }
        None
    }
}

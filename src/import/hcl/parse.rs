//! Parses HCL, keeping the repeated object keys that Terraform accepts and the parser refuses.

use hcl_edit::structure::Body;

use crate::import::Import;
use crate::import::value::At;

const TWIN: &str = "tagwright-twin-";
const MAX_TWINS: usize = 200;
const MAX_NESTING: usize = 64;

/// A key as it was written, before it was renamed to get it past the parser.
pub fn original_key(key: &str) -> &str {
    key.strip_prefix(TWIN).and_then(|rest| rest.split_once('-')).map_or(key, |(_, key)| key)
}

/// The parser recurses, on brackets and on chains of operators alike.
fn too_deep(text: &str) -> Option<usize> {
    let (mut depth, mut chain) = (0usize, 0);
    let code =
        text.split_inclusive('\n').scan(0, |start, line| Some((std::mem::replace(start, *start + line.len()), line)));
    for (start, line) in code.filter(|(_, line)| !line.trim_start().starts_with(['#', '/', '*'])) {
        for (offset, byte) in line.bytes().enumerate() {
            match byte {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                b'!' | b'?' | b'-' | b'+' | b'*' | b'/' | b'%' | b'&' | b'|' | b'<' | b'>' => chain += 1,
                b'=' | b',' | b'"' => chain = 0,
                _ => {}
            }
            if depth > MAX_NESTING || chain > 4 * MAX_NESTING {
                return Some(start + offset);
            }
        }
    }
    None
}

impl Import<'_> {
    pub(super) fn parse_hcl(&mut self, file: usize) -> Option<Body> {
        if let Some(offset) = too_deep(&self.files[file].text) {
            self.error(
                At::Bytes(file, offset, offset + 1),
                "this expression is nested too deeply",
                "import `terraform show -json` instead",
            );
            return None;
        }
        let mut text = self.files[file].text.clone();
        for twin in 0.. {
            let error = match hcl_edit::parser::parse_body(&text) {
                Ok(body) => return Some(body),
                Err(error) => error,
            };
            let offset = error.location().offset();
            let key = offset + usize::from(text.get(offset..).is_some_and(|rest| rest.starts_with('"')));
            if twin == MAX_TWINS || !error.message().contains("redefined object key") || !text.is_char_boundary(key) {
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

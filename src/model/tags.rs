//! Tags, and AWS's limits on their number, length and characters.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::document::quoted;

pub const MAX_TAGS: usize = 50;
pub const MAX_KEY: usize = 128;
pub const MAX_VALUE: usize = 256;
const ALLOWED: &str = "letters, digits, spaces and `_ . : / = + - @`";

pub type Tags = BTreeMap<String, String>;

/// The characters that a service allows in tag keys and values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Characters {
    /// Only the characters that every service accepts.
    #[default]
    Common,
    Any,
}

impl Characters {
    fn allow(self, c: char) -> bool {
        self == Self::Any || is_common(c)
    }
}

/// A tag as an item of a list. Unlike `Tags`, a list can have the same key more than once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct Tag {
    pub key: String,
    pub value: String,
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// The length in UTF-16 units, as S3 counts it. Other services count characters, so a text that fits by this measure
/// also fits by theirs.
pub fn length(text: &str) -> usize {
    text.chars().map(char::len_utf16).sum()
}

pub fn is_reserved(key: &str) -> bool {
    key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("aws:"))
}

/// True if a system such as Kubernetes, ECS or Elastic Beanstalk owns this tag key, and may rely on the tag or change
/// it back.
pub fn is_a_controllers(key: &str) -> bool {
    const PREFIXES: [&str; 6] =
        ["kubernetes.io/", "k8s.io/", "eks:", "karpenter.sh/", "ebs.csi.aws.com/", "elasticbeanstalk:"];
    let key = key.to_ascii_lowercase();
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        || key.contains(".k8s.aws/")
        || key.contains(".k8s.amazonaws.com/")
        || ["amazonecsmanaged", "dlm:managed", "kubernetescluster", "csivolumename", "map-migrated"].contains(&&*key)
}

/// The text in lower case, for comparisons that ignore case. Comparing two folded texts is equivalent to calling
/// `same_letters`.
pub fn folded(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

pub fn same_letters(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() { one.eq_ignore_ascii_case(other) } else { folded(one) == folded(other) }
}

/// Finds a tag whose key is probably a misspelling of `wanted`. The key may differ in case and punctuation, and also by
/// one typo if `wanted` has more than four letters.
pub fn near_key<'a>(wanted: &str, tags: &'a Tags) -> Option<(&'a String, &'a String)> {
    let letters = |text: &str| folded(text).replace(|c: char| !c.is_alphanumeric(), "");
    let wanted = letters(wanted);
    let max_typos = usize::from(wanted.len() > 4);
    let distance = |key: &str| {
        let key = letters(key);
        (key.len().abs_diff(wanted.len()) <= 2).then(|| strsim::osa_distance(&key, &wanted))
    };
    let near = tags.iter().filter_map(|tag| Some((distance(tag.0).filter(|distance| *distance <= max_typos)?, tag)));
    near.min().map(|(_, tag)| tag)
}

/// True if every service accepts the character in a tag. AWS allows "letters and digits", by which it means Unicode's
/// categories L and N. `char::is_alphanumeric` is not used, because it also accepts some combining marks.
fn is_common(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || " _.:/=+-@".contains(c);
    }
    matches!(c.general_category_group(), GeneralCategoryGroup::Letter | GeneralCategoryGroup::Number)
}

fn check_characters(
    text: &str,
    characters: Characters,
    location: impl FnOnce() -> String,
) -> Result<(), (String, String)> {
    let Some(c) = text.chars().find(|c| !characters.allow(*c)) else { return Ok(()) };
    let fix = match c.general_category_group() {
        GeneralCategoryGroup::Mark => "type the letter and its accent as one character, or remove the accent".into(),
        _ => format!("tags allow only {ALLOWED}"),
    };
    Err((format!("AWS forbids {} (U+{:04X}) in {}", quoted(&c.to_string()), c as u32, location()), fix))
}

/// Checks that AWS accepts the tag key. The error is `(what is wrong, how to fix it)`.
pub fn check_key(key: &str, characters: Characters) -> Result<(), (String, String)> {
    if is_reserved(key) {
        return Err((format!("{} starts with `aws:`, which belongs to AWS", quoted(key)), "use another key".into()));
    }
    if !(1..=MAX_KEY).contains(&length(key)) {
        return Err((format!("a tag key must have 1 to {MAX_KEY} characters"), "change the key's length".into()));
    }
    check_characters(key, characters, || format!("the tag key {}", quoted(key)))
}

pub fn check_value(key: &str, value: &str, characters: Characters) -> Result<(), (String, String)> {
    if length(value) > MAX_VALUE {
        return Err((
            format!("the value of {} is longer than the limit of {MAX_VALUE} characters", quoted(key)),
            "shorten it".into(),
        ));
    }
    check_characters(value, characters, || format!("the value of {}", quoted(key)))
}

/// Turns computed text into a valid tag value. Forbidden characters become `_`, and text that is too long is cut.
pub fn made_legal(text: &str, characters: Characters) -> String {
    let mut used = 0;
    let legal = text.chars().map(|c| if characters.allow(c) { c } else { '_' });
    legal
        .take_while(|c| {
            used += c.len_utf16();
            used <= MAX_VALUE
        })
        .collect()
}

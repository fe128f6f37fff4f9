//! Says which tag keys and values are certainly spellings of the same thing.
//!
//! Each text has a comparable form, and texts with the same form are merged. A wrong merge is much worse than a missed
//! one, so the form ignores very little.

use crate::model::Owner;
use crate::model::tags::{folded, is_a_controllers, is_reserved};
use crate::rules::accents::composed;

const KEY_ABBREVIATIONS: [(&str, &str); 4] =
    [("app", "application"), ("dept", "department"), ("env", "environment"), ("proj", "project")];
const VALUE_ABBREVIATIONS: [(&str, &str); 4] =
    [("dev", "development"), ("prd", "production"), ("prod", "production"), ("stg", "staging")];
/// A key that contains one of these words names a person. `Dev` is then a name, not an abbreviation.
const ABOUT_PEOPLE: [&str; 9] =
    ["owner", "createdby", "creator", "contact", "user", "author", "lead", "manager", "email"];
/// Under a key that contains one of these words, a value such as `data/raw` is a path. Elsewhere it may be `CI/CD`.
const ABOUT_PATHS: [&str; 9] = ["branch", "dir", "file", "folder", "image", "key", "path", "prefix", "repo"];
const PLACEHOLDERS: [&str; 13] =
    ["", "-", "?", "unknown", "n/a", "tbd", "todo", "null", "undefined", "unassigned", "notset", "changeme", "xxx"];

/// Starts of the keys that an AWS service or a tool reads by their exact spelling, in lower case.
const READ_BY_SERVICES: [&str; 20] = [
    "alpha.eksctl.io/",
    "amplify:",
    "aws-cdk:",
    "aws-control-tower",
    "awsapplication",
    "awsbatchservicetag",
    "awselastic",
    "awsserviceaccount",
    "fmmanaged",
    "for-use-with-amazon-emr-",
    "guarddutymanaged",
    "inspector",
    "karpenter.",
    "lambda:",
    "opsworks:",
    "patch group",
    "patchgroup",
    "qsconfig",
    "sagemaker:",
    "serverlessrepo:",
];

/// True for the keys of AWS itself and of tagwright, which a survey does not show.
pub fn is_hidden(owner: &Owner, key: &str) -> bool {
    is_reserved(key) || owner.is_own_key(key)
}

/// True for the keys of a controller or an AWS service. A survey shows them, but merges neither them nor their values.
pub fn is_owned(owner: &Owner, key: &str) -> bool {
    let key = key.trim();
    let lower = key.to_ascii_lowercase();
    is_hidden(owner, key)
        || is_a_controllers(key)
        || lower.contains(".k8s.io/")
        || READ_BY_SERVICES.iter().any(|start| lower.starts_with(start))
}

/// The text in lower case, without outer spaces, and without the spaces, `-` and `_` between its words.
///
/// Those characters stay between two digits, because `1-10` is not `11-0`. They also stay next to other punctuation and
/// at either end, because `-1` is not `1`.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut separators = String::new();
    for c in folded(composed(text).trim()).chars() {
        if c.is_whitespace() || c == '-' || c == '_' {
            separators.push(c);
            continue;
        }
        let joins_words = plain.chars().next_back().is_some_and(|last| {
            last.is_alphanumeric() && c.is_alphanumeric() && !(last.is_numeric() && c.is_numeric())
        });
        if !joins_words {
            plain += &separators;
        }
        separators.clear();
        plain.push(c);
    }
    plain + &separators
}

fn written_out(form: String, abbreviations: &[(&str, &str)]) -> String {
    abbreviations.iter().find(|(short, _)| *short == form).map_or(form, |(_, word)| (*word).into())
}

pub fn key_form(key: &str) -> String {
    written_out(plain(key), &KEY_ABBREVIATIONS)
}

/// `key` is the form of the value's key.
pub fn value_form(key: &str, value: &str) -> String {
    if is_read_by_programs(key, value) || value.trim().is_empty() {
        value.into()
    } else if value.contains('@') {
        // `jo-ann@` and `joann@` are different mailboxes.
        folded(composed(value).trim())
    } else if is_about_people(key) {
        plain(value)
    } else {
        written_out(plain(value), &VALUE_ABBREVIATIONS)
    }
}

/// True for ARNs, URLs, paths and JSON, in which case matters.
fn is_read_by_programs(key: &str, value: &str) -> bool {
    let is_a_path = value.starts_with('/')
        || value.ends_with('/')
        || value.matches('/').count() > 1
        || value.contains('\\')
        || value.contains('/') && value.contains('.')
        || value.contains('/') && ABOUT_PATHS.iter().any(|word| key.contains(word));
    is_a_path || value.starts_with("arn:") || value.starts_with(['{', '['])
}

fn is_about_people(key: &str) -> bool {
    ABOUT_PEOPLE.iter().any(|word| key.contains(word))
}

/// True if the value only says that nobody has filled the tag in. `key` is the form of the value's key.
pub fn is_placeholder(key: &str, value: &str) -> bool {
    let value = plain(value);
    // `none` is a real answer for a key such as `Backup`.
    PLACEHOLDERS.contains(&&*value) || is_about_people(key) && ["none", "nobody"].contains(&&*value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_case_spaces_separators_and_listed_abbreviations_are_ignored() {
        let same = [("Head Office ", "head_office"), ("web-1", "Web1"), ("PRD", "production"), ("Zoe\u{308}", "zoë")];
        for (one, other) in same {
            assert_eq!(value_form("team", one), value_form("team", other));
        }
        let different = [
            ("1-10", "11-0"),
            ("1-10", "1_10"),
            ("1 1", "11"),
            ("-1", "1"),
            ("UTC+-1", "UTC+1"),
            ("C", "C++"),
            ("a.b", "ab"),
            ("db-1", "db-01"),
            ("jo-ann@x.org", "joann@x.org"),
            ("/Data", "/data"),
            ("data/raw/", "Data/Raw/"),
            (r#"{"key":"a"}"#, r#"{"Key":"A"}"#),
            ("", " "),
            ("s3://b/Key", "s3://b/key"),
            ("stage", "staging"),
        ];
        for (one, other) in different {
            assert_ne!(value_form("team", one), value_form("team", other));
        }
        assert_eq!(value_form("team", "CI/CD"), value_form("team", "ci/cd"));
        assert_ne!(value_form("prefix", "data/raw"), value_form("prefix", "Data/Raw"));
        assert_ne!(value_form("owner", "Dev"), value_form("owner", "development"));
    }
}

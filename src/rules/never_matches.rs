//! Patterns that no resource can ever match, such as `s3://logs` for a name.
//!
//! In `match`, such a pattern only makes the rule do nothing, so it gets a warning. In `exclude` or `ignore`, it lets
//! the rule change the very resources that it was meant to protect, so it is an error.

use super::{ARN, Fact, Form, Glob, OU};
use crate::document::{did_you_mean, quoted, suggestion};
use crate::model::REGIONS;

pub struct NeverMatches {
    pub message: String,
    pub fix: String,
    /// Globs for the resources that the user probably meant, such as `logs` for `s3://logs`. If the table is already
    /// stored with this mistake, changes to those resources are held.
    pub meant: Vec<Glob>,
}

impl NeverMatches {
    pub fn new(message: String, fix: impl Into<String>, guesses: impl IntoIterator<Item = String>) -> Self {
        let mut meant: Vec<Glob> = guesses.into_iter().filter_map(|guess| Glob::new(&guess).ok()).collect();
        if meant.is_empty() {
            meant.push(Glob::with_stars("*"));
        }
        Self { message, fix: fix.into(), meant }
    }

    /// Returns an error with `message` and `fix` if `glob` matches none of the values in `known`.
    pub fn among(known: &[&str], glob: &Glob, message: String, fix: String) -> Option<Self> {
        let guess = suggestion(glob.text(), known.iter().copied()).map(String::from);
        (!known.iter().any(|word| glob.matches(word))).then(|| Self::new(message, fix, guess))
    }

    pub fn as_a_name(typed: &str) -> Option<Self> {
        typed.contains([':', '/', ' ', ',', '^', '$', '|']).then(|| Self::not_a_name(typed))
    }

    pub fn not_a_name(typed: &str) -> Self {
        let message = format!("no resource's name can match {}", quoted(typed));
        Self::new(message, "write only the name or a glob; for several, use a YAML list", names_in(typed))
    }

    pub fn for_fact(fact: &Fact, glob: &Glob) -> Option<Self> {
        let typed = glob.text();
        let shown = quoted(typed);
        let literal_start = typed.split(['*', '?']).next().unwrap_or_default();
        match fact.form {
            Form::Name => Self::as_a_name(typed),
            Form::AwsWords(words) => {
                let message = format!("`{}` is never {shown}", fact.name);
                Self::among(words, glob, message, format!("use one of {}", words.join(", ")))
            }
            Form::Region => {
                let message = format!("no region that tagwright knows is named {shown}");
                Self::among(REGIONS, glob, message, did_you_mean(typed, REGIONS))
            }
            Form::AccountId => {
                let has_other_characters = typed.contains(|c: char| !c.is_ascii_digit() && !"*?".contains(c));
                let digits: String = typed.chars().filter(char::is_ascii_digit).collect();
                (has_other_characters || glob.is_plain() && digits.len() != 12).then(|| {
                    let message = "an account id has twelve digits, so this never matches".into();
                    Self::new(message, "keep its leading zeros, and leave out any dashes", [format!("*{digits}*")])
                })
            }
            _ if ["name", "id"].contains(&fact.name) => Self::is_an_address(typed).then(|| Self::not_a_name(typed)),
            _ if fact.name == ARN.name => {
                let may_be_an_arn =
                    literal_start.starts_with("arn:") || !glob.is_plain() && "arn:".starts_with(literal_start);
                (!may_be_an_arn).then(|| {
                    let guesses = names_in(typed).into_iter().map(|name| format!("*{name}"));
                    Self::new(format!("no ARN can match {shown}"), "write the whole ARN, or use `id`", guesses)
                })
            }
            _ if fact.name == OU.name => {
                let lacks_root = !literal_start.is_empty() && !literal_start.starts_with('/');
                (lacks_root || typed.len() > 1 && typed.ends_with('/')).then(|| {
                    let fix = "write the organizational units' names as a path, such as `/Workloads/Prod`";
                    let is_an_id = typed.starts_with("ou-");
                    let guess = (!is_an_id).then(|| format!("*/{}*", typed.trim_matches('/')));
                    Self::new(format!("no organizational unit's path can match {shown}"), fix, guess)
                })
            }
            _ => None,
        }
    }

    /// True if the text is a URL or an ARN. Such a text can never match a name or an id.
    pub fn is_an_address(typed: &str) -> bool {
        typed.starts_with("arn:") || typed.contains("://")
    }
}

/// Guesses the resource names that the user meant by a URL, an ARN, a list or a simple regex.
fn names_in(typed: &str) -> Vec<String> {
    let name = |part: &str| {
        let part = part.trim_matches(['^', '$', '(', ')']).replace(".*", "*");
        let name = match part.split_once("://") {
            Some((_, address)) => address.split('/').next()?.split(".s3").next()?,
            // An S3 ARN (`arn:aws:s3:::bucket/path`) has the name before any path. Other ARNs end with the id.
            None if part.contains(":::") => part.rsplit(':').next()?.split('/').next()?,
            None if part.starts_with("arn:") => part.rsplit([':', '/']).next()?,
            None => part.trim_start_matches('/').split('/').next()?,
        };
        (!name.is_empty()).then(|| name.to_owned())
    };
    typed.split([',', ' ', '|']).filter_map(name).collect()
}

//! `pull` prints the stored table, and `history` lists its versions.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::cli::session::Options;
use crate::cli::terminal::{Failure, counted, print, print_json};
use crate::document::printable;
use crate::table::Table;
use crate::table::store::pointer::Pointer;
use crate::table::store::versions::{Version, Versions};
use crate::table::store::{lookup_rows, undo_mark};

pub fn find(history: &[Version], number: i64) -> Result<&Version, Failure> {
    let missing =
        || Failure::message(format!("there is no version {number}; `tagwright history` lists those that are kept"));
    history.iter().find(|version| version.number == number).ok_or_else(missing)
}

pub async fn pull(options: &Options, at: Option<i64>) -> Result<(), Failure> {
    let text = match at {
        None if options.settings.demo => crate::offline::DEMO_TABLE.into(),
        None => options.session_with(None).await?.stored().await?.0.text,
        Some(number) => {
            let (_, aws) = options.live("pull --at").await?;
            let versions = Versions::new(&*aws, &options.settings.rules_parameter);
            versions.text(&find(&versions.history().await?, number)?.value).await?
        }
    };
    crate::cli::terminal::print_file(&lookup_rows::without(&text))
}

pub async fn history(options: &Options) -> Result<(), Failure> {
    let (_, aws) = options.live("history").await?;
    let history = Versions::new(&*aws, &options.settings.rules_parameter).history().await?;
    let mut first_seen = HashMap::new();
    let mut rows = Vec::new();
    let mut lines = Vec::new();
    for Version { number, value, time, user, .. } in &history {
        let same_as = Some(*first_seen.entry(value).or_insert(number)).filter(|first| *first != number);
        let parts = Pointer::parse(value).ok().flatten().map(|pointer| pointer.part_names("").len());
        let mut about = parts.map_or_else(
            || counted(lookup_rows::without(value).lines().count(), "line"),
            |parts| counted(parts, "part"),
        );
        // A table that is stored in several parts counts as valid. Only `push` splits a table into parts, and `push`
        // validates the table first.
        let valid = parts.is_some() || Table::parse_stored(value, &options.settings.owner).is_ok();
        if !valid {
            about += ", invalid";
        }
        if let Some(what) = undo_mark::split(value).1 {
            about += &format!(", undoing {what}");
        }
        if let Some(first) = same_as {
            about += &format!(", same as {first}");
        }
        if rows.len() + 1 == history.len() {
            about += ", in force";
        }
        let when = time.map(|time| time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)).unwrap_or_default();
        lines.push(printable(
            format!("{number:>7}  {when:20}  {about:32}  {}", user.as_deref().unwrap_or_default()).trim_end(),
        ));
        rows.push(
            json!({"version": number, "time": time, "user": user, "valid": valid, "parts": parts, "same_as": same_as}),
        );
    }
    if options.flags.json {
        return print_json(&rows.into_iter().rev().collect::<Value>());
    }
    lines.push(format!("VERSION  {:20}  {:32}  BY", "STORED", "TABLE"));
    print(&lines.into_iter().rev().map(|line| line + "\n").collect::<String>())
}

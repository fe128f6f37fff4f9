//! `explain`: why one resource gets what it gets.

use serde_json::json;

use crate::calls::Deadline;
use crate::cli::args::Targets;
use crate::cli::plan::{planned, request, unless_failed};
use crate::cli::session::Options;
use crate::cli::terminal::{BOLD, DIM, Failure, GREEN, YELLOW, paint, print_json, render, show};
use crate::document::printable;
use crate::engine::{Invocation, Work};
use crate::model::Note;
use crate::rules::{Explanation, Row};

pub async fn run(options: &Options, resource: String) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let targets = Targets { resources: vec![resource], snapshot_policies: false };
    let (work, loaded) = (request(&targets, session.engine.account.place())?.named.pop(), session.pin_table().await?);
    // If the resource is not read, or the read fails, the plan says why.
    let explanation = match &work {
        Some(Work::Resource(kind, target)) => match session.engine.explain(&loaded, *kind, target).await {
            Err(Note::Missing(reason)) => {
                return Err(Failure::message(format!("{}: {reason}; check its name and the region", target.id)));
            }
            explained => explained.unwrap_or_default(),
        },
        Some(_) => return Err(Failure::Usage("`explain` takes one bucket or node; `plan` takes an activation".into())),
        None => Explanation::new(),
    };
    let report = planned(&mut session, &targets, Invocation::until(Deadline::distant())).await?;
    if options.flags.json {
        let mut json = json!({"rules": [], "tags": [], "lifecycle": [], "plan": report});
        explanation.iter().for_each(|(title, rows)| json[title] = json!(rows));
        print_json(&json)?;
    } else {
        let tables: String = explanation.iter().map(|(title, rows)| table(title, rows)).collect();
        show(&(tables + &render::terminal(&report)))?;
    }
    unless_failed(&report)
}

fn table(title: &str, rows: &[Row]) -> String {
    let widest = |width: fn(&Row) -> usize| rows.iter().map(width).max().unwrap_or_default().min(40);
    let (names, states) = (widest(|row| row.name.chars().count()), widest(|row| row.state.len()));
    let lines = rows.iter().map(|row| {
        let style = match row.state {
            "matched" | "tagwright's" => GREEN,
            "excluded" | "undecided" => YELLOW,
            _ => DIM,
        };
        format!(
            "  {:names$}  {}  {}\n",
            printable(&row.name),
            paint(style, &format!("{:states$}", row.state)),
            printable(&row.detail)
        )
    });
    if rows.is_empty() {
        String::new()
    } else {
        format!("{}\n{}\n", paint(BOLD, &(title[..1].to_uppercase() + &title[1..])), lines.collect::<String>())
    }
}

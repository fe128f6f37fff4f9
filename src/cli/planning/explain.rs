//! `explain`: why one resource gets what it gets.

use serde_json::json;

use crate::calls::Deadline;
use crate::cli::args::{Detail, Targets};
use crate::cli::plan::{planned, policies_kind, request, unless_failed};
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{BOLD, DIM, Failure, GREEN, YELLOW, paint, print_json, render, show};
use crate::document::printable;
use crate::engine::{Invocation, Work};
use crate::kinds::policies::read::PolicyRule;
use crate::model::{Note, Target};
use crate::rules::{Explanation, NO_MATCH, Row};
use crate::table::Loaded;

pub async fn run(options: &Options, name: String, is_policy: bool, is_full: bool) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let loaded = session.pin_table().await?;
    let policies = loaded.table.rules::<Vec<PolicyRule>>();
    let may_be_policy = is_policy || policies.is_some_and(|rules| rules.iter().any(|rule| *rule.name == name));
    let mut targets = Targets { resources: vec![name.clone()], ..Targets::default() };
    let mut explained = match is_policy {
        true => Err(Failure::Shown),
        false => of_resource(&session, &loaded, &targets).await,
    };
    if let Some(kind) = policies_kind().filter(|_| may_be_policy && !matches!(explained, Ok(Ok(_)))) {
        targets = Targets { snapshot_policies: true, ..Targets::default() };
        explained = Ok(session.engine.explain(&loaded, kind, &Target::named(&name)).await);
    }
    let explanation = match explained? {
        Err(Note::Missing(reason)) => {
            return Err(Failure::message(format!("{name}: {reason}; check its name and the region")));
        }
        // If the resource is not read, or the read fails, the plan says why.
        explained => explained.unwrap_or_default(),
    };
    let mut report = planned(&mut session, &targets, Invocation::until(Deadline::distant())).await?;
    report.resources.retain(|outcome| !targets.snapshot_policies || outcome.id == name || outcome.id == "*");
    if options.flags.json {
        let mut json = json!({"rules": [], "tags": [], "lifecycle": [], "plan": report});
        explanation.iter().for_each(|(title, rows)| json[title] = json!(rows));
        print_json(&json)?;
    } else {
        let tables: String = explanation
            .into_iter()
            .map(|(title, rows)| table(title, &if is_full { rows } else { folded(rows) }))
            .collect();
        show(&(tables + &render::terminal(&report, Detail::default())))?;
    }
    unless_failed(&report)
}

async fn of_resource(
    session: &Session,
    loaded: &Loaded,
    targets: &Targets,
) -> Result<Result<Explanation, Note>, Failure> {
    match request(targets, session.engine.account.place())?.named.pop() {
        Some(Work::Resource(kind, target)) => Ok(session.engine.explain(loaded, kind, &target).await),
        Some(_) => Err(Failure::Usage("`explain` takes one resource; `plan` takes an activation".into())),
        None => Ok(Ok(Explanation::new())),
    }
}

/// In a large table, the rules that did not match would drown the few that did.
fn folded(mut rows: Vec<Row>) -> Vec<Row> {
    const FEW: usize = 3;
    let count = rows.iter().filter(|row| row.state == NO_MATCH).count();
    if count > FEW {
        rows.retain(|row| row.state != NO_MATCH);
        rows.push(Row { name: format!("{count} rules"), state: NO_MATCH, detail: "--full says why".into() });
    }
    rows
}

fn table(title: &str, rows: &[Row]) -> String {
    let widest = |width: fn(&Row) -> usize| rows.iter().map(width).max().unwrap_or_default().min(40);
    let (names, states) = (widest(|row| row.name.chars().count()), widest(|row| row.state.len()));
    let lines = rows.iter().map(|row| {
        let style = match row.state {
            "matched" | "tagwright's" | "met" => GREEN,
            "excluded" | "undecided" | "missing" | "wrong_value" | "conflict" => YELLOW,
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

//! `explain`: why one resource gets what it gets.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use crate::calls::Deadline;
use crate::cli::args::Targets;
use crate::cli::session::Options;
use crate::cli::terminal::output::{BOLD, DIM, Failure, GREEN, YELLOW, paint, print_json, show};
use crate::cli::terminal::{describe, render};
use crate::document::{printable, quoted};
use crate::engine::payloads::Request;
use crate::engine::{Run, Stage};
use crate::kinds::buckets::observe::Observed;
use crate::kinds::{buckets, nodes};
use crate::model::report::Note;
use crate::model::tags;
use crate::rules::evaluate::{Decision, Evaluation};
use crate::rules::facts::{Facts, Known};
use crate::rules::matching::{Condition, Verdict};
use crate::table::{Rule, Rules};

/// A rule, a tag or a lifecycle rule, with a word for how it stands and the reason.
#[derive(Serialize)]
struct Row {
    name: String,
    state: &'static str,
    detail: String,
}

#[derive(Default, Serialize)]
struct Explanation {
    rules: Vec<Row>,
    tags: Vec<Row>,
    lifecycle: Vec<Row>,
}

pub async fn run(options: &Options, resource: String) -> Result<(), Failure> {
    let mut session = options.session().await?;
    let targets = Targets { resources: vec![resource], snapshot_policies: false };
    let request = targets.request(&session)?;
    if !request.activations.is_empty() {
        return Err(Failure::Usage("`explain` takes one bucket or node; `plan` takes an activation".into()));
    }
    let loaded = session.pin_table().await?;
    let explanation = match explain(&session.engine.run(&loaded, true, Deadline::distant()), &request).await {
        Some(Err(Note::Missing(reason))) => {
            return Err(Failure::message(format!("{}: {reason}; check its name and the region", targets.resources[0])));
        }
        read => read.and_then(Result::ok),
    };
    let report = session.plan(&targets).await?;
    if options.flags.json {
        let mut json = json!(explanation.unwrap_or_default());
        json["plan"] = report.to_json();
        print_json(&json)?;
    } else {
        let Explanation { rules, tags, lifecycle } = explanation.unwrap_or_default();
        show(
            &(table("Rules", &rules)
                + &table("Tags", &tags)
                + &table("Lifecycle", &lifecycle)
                + &render::terminal(&report)),
        )?;
    }
    report.failure().map_or(Ok(()), |causes| Err(Failure::Message(causes)))
}

/// None if the table leaves the resource unread. Then, as after a failed read, the plan says why.
async fn explain(run: &Run<'_>, request: &Request) -> Option<Result<Explanation, Note>> {
    if let Some(bucket) = request.buckets.first() {
        let rules = Rules::covering(&run.table.buckets, &bucket.name).ok()?;
        return Some(buckets::observe::observe(run, rules, bucket, false).await.map(|seen| {
            let evaluation = buckets::plan::evaluate(run.table, rules, &seen);
            Explanation { lifecycle: lifecycle_rows(run, &evaluation, &seen), ..shared(run, rules, &evaluation, &seen) }
        }));
    }
    let id = request.nodes.first()?;
    let rules = Rules::covering(&run.table.managed_instances, id.as_str()).ok()?;
    let seen = nodes::observe::observe(run, rules, &[(id.clone(), Stage::Established)]).await.pop()?;
    Some(seen.map(|seen| shared(run, rules, &nodes::evaluate(run.table, rules, &seen), &seen)))
}

fn shared(run: &Run, rules: &Rules, evaluation: &Evaluation, resource: &impl Facts) -> Explanation {
    let keys: BTreeSet<_> =
        evaluation.current.keys().map(String::as_str).chain(evaluation.tags.keys().copied()).collect();
    Explanation {
        rules: rules.list.iter().map(|rule| rule_row(rule, &evaluation.view(resource))).collect(),
        tags: keys.into_iter().map(|key| tag_row(run, evaluation, key)).collect(),
        lifecycle: Vec::new(),
    }
}

fn rule_row(rule: &Rule, facts: &impl Facts) -> Row {
    let is = |condition: &Condition| match condition.source.read(facts) {
        Known::Is(value) => format!("{} is {}", condition.source, quoted(value)),
        _ => format!("{} is absent", condition.source),
    };
    let all = |conditions: &[Condition]| conditions.iter().map(is).collect::<Vec<_>>().join(" and ");
    let (state, detail) = match rule.matcher.verdict(facts) {
        Verdict::Matched if rule.matcher.all.is_empty() => ("matched", "it has no `match`".into()),
        Verdict::Matched => ("matched", all(&rule.matcher.all)),
        Verdict::Missed(condition) => {
            let wanted: Vec<_> = condition.any.iter().take(5).map(|pattern| quoted(&pattern.to_string())).collect();
            let more = if condition.any.len() > wanted.len() { " or another" } else { "" };
            ("no match", format!("{}, not {}{more}", is(condition), wanted.join(" or ")))
        }
        Verdict::Excluded(conditions) => ("excluded", all(conditions)),
        Verdict::Undecided(source, gap) => ("undecided", format!("{source} {}", gap.reason())),
    };
    Row { name: rule.name.clone(), state, detail: detail + if rule.dry_run { " (a dry run)" } else { "" } }
}

fn tag_row(run: &Run, evaluation: &Evaluation, key: &str) -> Row {
    let (value, marker) = (evaluation.current.get(key), key == run.table.owner.marker_key());
    let ours = marker || evaluation.ours.contains(key);
    let state = match value {
        None => "absent",
        Some(_) if ours => "tagwright's",
        Some(_) if tags::is_reserved(key) => "AWS's",
        Some(_) => "someone else's",
    };
    let detail = match evaluation.tags.get(key) {
        Some((Decision::Enforce(wanted), rule)) if value.is_some() && !ours => {
            format!("rule {} enforces {}; the key was there before, so it is never pruned", rule.name, quoted(wanted))
        }
        Some((Decision::Enforce(wanted), rule)) => format!("rule {} enforces {}", rule.name, quoted(wanted)),
        Some((Decision::Offer(wanted), rule)) if value.is_none() => {
            format!("rule {} adds {} once", rule.name, quoted(wanted))
        }
        Some((Decision::Offer(_), rule)) => format!("rule {} writes it only when it is missing", rule.name),
        Some((Decision::Remove, rule)) => format!("rule {} removes it", rule.name),
        Some((Decision::Leave | Decision::Undecided, rule)) => format!("rule {} leaves it as it is", rule.name),
        None if marker => "the marker, which records the keys that tagwright added".into(),
        None if ours => "no rule gives it, so it is pruned".into(),
        None => "no rule touches it".into(),
    };
    Row { name: value.filter(|_| !marker).map_or(key.into(), |value| format!("{key}={value}")), state, detail }
}

fn lifecycle_rows(run: &Run, evaluation: &Evaluation, seen: &Observed) -> Vec<Row> {
    let rows = seen.lifecycle.iter().flat_map(|configuration| &configuration.rules).map(|existing| {
        let state = if run.table.owner.table_id(existing.id()).is_some() { "tagwright's" } else { "someone else's" };
        let giver = evaluation.lifecycle.get(existing.id()).map(|(_, rule)| format!(" (rule {})", rule.name));
        Row { name: existing.id().into(), state, detail: describe::lifecycle(existing) + &giver.unwrap_or_default() }
    });
    rows.collect()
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
    if rows.is_empty() { String::new() } else { format!("{}\n{}\n", paint(BOLD, title), lines.collect::<String>()) }
}

//! The `plan` command. Other commands also use this code to show their changes before asking for confirmation.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use crate::calls::Deadline;
use crate::cli::Failure;
use crate::cli::args::{Detail, Planning, Targets};
use crate::cli::dependents::count_refusals;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{DIM, counted, markdown, paint, print, print_json, render, say, show};
use crate::dependents::checks::Checks;
use crate::document::{Span, quoted};
use crate::engine::{Invocation, Progress, Request};
use crate::kinds::policies;
use crate::model::report::noun;
use crate::model::{Arn, Note, Outcome, Report, TagCounts, Urgency};
use crate::operations::undo::target::command_for;
use crate::table::{KindId, Table, type_names};

pub const DRY_TABLE: &str = "warning: the table says `dry_run: true`, so nothing will be changed. \
    Existing lifecycle rules and snapshot policies go on deleting objects and snapshots. To stop one, remove it from \
    the table and turn off `dry_run`.";

/// Builds a dry-run request for the named resources. If none is named, it covers everything in the table.
pub fn request(targets: &Targets, session: &Session) -> Result<Request, Failure> {
    let only = (!targets.types.is_empty()).then(|| kinds_of(&targets.types)).transpose()?;
    let sweep = targets.resources.is_empty() && (only.is_some() || !targets.snapshot_policies);
    let mut request = Request { dry_run: true, sweep, only, within: session.within.clone(), ..Request::default() };
    for name in &targets.resources {
        if [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) && Path::new(name).is_file() {
            let fix = format!("did you mean --rules {name}? If you meant a bucket, write s3://{name}");
            return Err(Failure::Usage(format!("{name} is a file; {fix}")));
        }
        let has_account_and_region =
            Arn::parse(name).is_some_and(|arn| !arn.account_id.is_empty() && !arn.region.is_empty());
        let place = &if has_account_and_region {
            session.engine.account.place().clone()
        } else {
            session.place_of_bare_names()?
        };
        // Try the kinds in reverse so that buckets come last, since almost any text is a valid bucket name.
        if !KindId::all()
            .rev()
            .any(|kind| request.add_group(kind, name, place) || request.add_resource(kind, name, place))
        {
            let fix = if name.starts_with("arn:") {
                "use the full ARN of a resource whose type `tagwright types` lists"
            } else {
                "name resources exactly, without globs"
            };
            return Err(Failure::Usage(format!("no resource is named {}; {fix}", quoted(name))));
        }
    }
    if let Some((place, _)) = request.named.iter().find(|(place, _)| !place.is_within(&session.within)) {
        return Err(Failure::Usage(format!("a named resource is in {place}, which --in leaves out")));
    }
    if let Some(kinds) = &request.only {
        request.named.retain(|(_, work)| work.kind().is_some_and(|kind| kinds.contains(&kind)));
        if request.names_nothing() && request.skipped.is_empty() {
            return Err(Failure::Usage("none of the named resources has a type that --type selects".into()));
        }
    }
    if targets.snapshot_policies {
        request.whole_kinds.extend(policies_kind());
    }
    Ok(request)
}

pub fn policies_kind() -> Option<KindId> {
    KindId::of_word(policies::SPEC.word)
}

/// Resolves the globs of `--type` to resource kinds.
pub fn kinds_of(globs: &[String]) -> Result<Vec<KindId>, Failure> {
    let each = globs.iter().map(|glob| {
        type_names::any_edition(glob).map_err(|(message, fix)| Failure::Usage(format!("--type: {message}; {fix}")))
    });
    Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
}

pub async fn planned(session: &mut Session, targets: &Targets, invocation: Invocation<'_>) -> Result<Report, Failure> {
    let request = request(targets, session)?;
    let table = session.pin_table().await?.table;
    if table.terms.dry_run {
        say(DRY_TABLE);
    }
    if let Some(what) = &table.undo_in_progress {
        say(&format!(
            "warning: the undo of {what} is unfinished, so tagwright makes no changes except to stop objects or \
             snapshots from being deleted; to finish the undo, run `{}`",
            command_for(what)
        ));
    }
    if let Some(advice) = table.advice_on_edition().filter(|_| request.sweep) {
        say(&format!("note: {advice}"));
    }
    session.learn_from_the_stack().await;
    if request.only.as_ref().is_some_and(|kinds| kinds.iter().all(|kind| table.covering(*kind).is_err())) {
        say("warning: the table manages none of the types that --type selects");
    }
    if !session.within.is_empty() && request.named.is_empty() {
        session.places(Some(&table)).await?;
    }
    if targets.find_creators {
        session.engine.histories = super::creators::find(session, &table, &request).await?;
    }
    let is_full_sweep = request.sweep && request.only.is_none() && request.within.is_empty();
    let in_play = RefCell::new(BTreeSet::new());
    let watch = |progress: Progress| {
        if let Progress::Reported { outcome: Outcome { assessment: Some(assessment), .. }, .. } = progress {
            in_play.borrow_mut().extend(&assessment.rules_in_play);
        }
        (invocation.watch)(progress);
    };
    let mut report = session.serve(request, Invocation { watch: &watch, ..invocation }).await?;
    session.name_accounts(&mut report).await;
    if is_full_sweep {
        session.warn_of_idle_patterns(&table).await;
    }
    // Report unmatched rules only if nothing failed, since a resource that could not be read might have matched.
    if is_full_sweep && report.failure().is_none() {
        report.unmatched_rules = unmatched_rules(&table, &in_play.borrow());
    }
    Ok(report)
}

/// Adds what depends on the tags that the planned table changes to its report.
pub async fn add_dependents(session: &mut Session, targets: &Targets, report: &mut Report) -> Result<(), Failure> {
    let table = session.pin_table().await?.table;
    let mut checks = Checks::new(&table);
    checks.add_plan(report);
    if checks.concern_access() {
        // If the accounts cannot be listed, the plan has already failed.
        let places = session.places_asked(&table, &request(targets, session)?).await.unwrap_or_default();
        report.dependents = session.find_dependents(&checks, &places).await;
    }
    Ok(())
}

/// Returns the names of the rules that matched no resource, in the table's order. The set `in_play` holds the rules
/// that matched or might match. Each rule is identified by its position in the table's text.
fn unmatched_rules(table: &Table, in_play: &BTreeSet<Span>) -> Vec<Rc<str>> {
    let rules = table.taggables().flat_map(|(_, rules)| &rules.list).filter(|rule| !in_play.contains(&rule.span));
    BTreeMap::from_iter(rules.map(|rule| (rule.span, rule.name.clone()))).into_values().collect()
}

/// Renders a report for the terminal, under a line that names the account and region.
pub fn shown(session: &Session, report: &Report, detail: Detail) -> String {
    format!("{}\n{}", paint(DIM, &session.place_in_words()), render::terminal(report, detail))
}

/// Prints text that comes before a confirmation prompt. With `--json` it goes to stderr, so that stdout is only JSON.
pub fn preview(options: &Options, text: &str) -> Result<(), Failure> {
    if options.flags.json {
        say(text.trim_end());
        return Ok(());
    }
    show(text)
}

pub fn unless_failed(report: &Report) -> Result<(), Failure> {
    report.failure().map_or(Ok(()), |causes| Err(Failure::Message(causes)))
}

/// Fails if the plan overwrites or removes more tags than `--max-overwrites` allows. Also fails if some resource could
/// not be read, because the true count may then be higher.
pub fn within_overwrites(plan: &Report, limit: Option<usize>) -> Result<(), Failure> {
    let Some(limit) = limit else { return Ok(()) };
    let TagCounts { overwritten, removed, .. } = plan.tag_counts();
    let is_unread = |note: &Note| matches!(note, Note::CallFailed(_) | Note::NotVisible(_));
    let cause = if overwritten + removed > limit {
        format!(
            "the plan overwrites or removes {}, and --max-overwrites is {limit}",
            counted(overwritten + removed, "tag")
        )
    } else if plan.resources.iter().flat_map(|outcome| &outcome.notes).any(is_unread) {
        "the plan could not read everything, so it may exceed --max-overwrites".into()
    } else {
        return Ok(());
    };
    Err(Failure::message(format!("{cause}; nothing was written")))
}

pub async fn run(options: &Options, args: &Planning) -> Result<(), Failure> {
    let &Planning { ref targets, detail, check, .. } = args;
    if args.against_stored && options.flags.rules.is_none() {
        return Err(Failure::Usage(
            "--against-stored compares a file with the stored table; name it with --rules".into(),
        ));
    }
    let mut session = options.session().await?;
    let mut report = planned(&mut session, targets, Invocation::until(Deadline::distant())).await?;
    add_dependents(&mut session, targets, &mut report).await?;
    let mut place = session.place_in_words();
    if args.against_stored {
        let request = request(targets, &session)?;
        place += &format!(". {}", super::beside::subtract_stored_plan(&mut session, request, &mut report).await?);
    }
    match (options.flags.json, args.markdown) {
        (true, _) => print_json(&report),
        (_, true) => print(&markdown::comment(&report, &place, detail)),
        _ => show(&format!("{}\n{}", paint(DIM, &place), render::terminal(&report, detail))),
    }?;
    unless_failed(&report)?;
    let is_missing = |outcome: &&Outcome| outcome.notes.iter().any(|note| matches!(note, Note::Missing(_)));
    // `--check` fails if a resource that the user named does not exist. If the user named none, a missing resource is
    // no error: it was deleted between being listed and being read.
    if let Some(Outcome { kind, id, .. }) =
        report.resources.iter().find(is_missing).filter(|_| check && !targets.resources.is_empty())
    {
        return Err(Failure::message(format!("the {} {id} was not found; check its name and the region", noun(kind))));
    }
    let pending = report.resources.iter().any(|outcome| !outcome.changes.is_empty() || outcome.has(Urgency::Held));
    if check && (pending || count_refusals(&report.dependents) > 0) { Err(Failure::Pending) } else { Ok(()) }
}

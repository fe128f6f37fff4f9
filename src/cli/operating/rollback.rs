//! `rollback`: stores an earlier version of the table again.
//!
//! A later version may have added a lifecycle rule that deletes objects. If the restored table does not manage that
//! rule, S3 would keep running it. So `rollback` also disables such rules.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::ship::{Shipment, list_abandoned};
use super::stored::find;
use crate::calls::{Deadline, RECENT};
use crate::cli::args::Shipping;
use crate::cli::plan::{preview, unless_failed};
use crate::cli::session::{Options, Session, with_progress};
use crate::cli::terminal::{Failure, TextFile, counted, say};
use crate::engine::Invocation;
use crate::operations::undo::target::{count_changes, made_by};
use crate::operations::{abandoned, rollback};
use crate::table::Table;
use crate::table::store::undo_mark;
use crate::table::store::versions::Versions;

pub async fn run(options: &Options, to: Option<i64>, flags: Shipping) -> Result<(), Failure> {
    let owner = &options.settings.owner;
    let (mut session, aws) = options.live("rollback").await?;
    let versions = Versions::new(&*aws, options.settings.rules_name());
    let history = versions.history().await?;
    let texts = versions.texts(&history).await?;
    let current = versions.current().await?.map(|current| current.version);
    let previous = history.iter().map(|version| version.number).rfind(|number| Some(*number) < current);
    let number = to
        .or(previous)
        .ok_or_else(|| Failure::message("there is no earlier version to go back to; push a table instead"))?;
    let is_current_readable = texts.last().map(|(number, _)| *number) == current;
    if let Some(why) = rollback::why_not_the_previous(&texts, owner).filter(|_| to.is_none() && is_current_readable) {
        return Err(Failure::message(format!(
            "version {number} {why}, so nothing was stored; \
             pick a version from `tagwright history`, and name it with --to"
        )));
    }

    let text = versions.text(&find(&history, number)?.value).await?;
    let source = TextFile::new(&format!("{} (version {number})", versions.name), undo_mark::split(&text).0);
    let table = Table::parse_stored(&source.text, owner).map_err(|mistakes| {
        source.show(&mistakes);
        Failure::message(format!(
            "version {number} is not a valid table; pick another from `tagwright history` with --to"
        ))
    })?;
    source.show(&table.warnings.clone().with(&table.refusals));
    let shipment = Shipment::new(options, &session, &versions, (source, table.into()), flags).await?;
    let mut later: Vec<_> = texts.iter().filter(|(other, _)| *other > number).collect();
    if !shipment.push.is_stored_already() {
        check_unrestored_tags(&mut session, &shipment.push.table, &later).await?;
    }
    later.sort_by_key(|(_, text)| text);
    later.dedup_by_key(|(_, text)| text);
    let later: Vec<_> =
        later.iter().filter_map(|(_, text)| Table::parse_stored(text, owner).ok().map(Rc::new)).collect();

    // An interrupted rollback may have stored the table but not yet disabled the abandoned lifecycle rules. So finish
    // early only if the table is stored and no such rule is left.
    if shipment.push.is_stored_already()
        && abandoned::find(&session.engine, &later, &shipment.push.table).await.rules.is_empty()
    {
        return shipment.say_it_is_stored();
    }
    shipment.show_the_change(&session).await?;
    if !flags.no_plan {
        let found = abandoned::find(&session.engine, &later, &shipment.push.table).await;
        preview(
            options,
            &list_abandoned(
                "These lifecycle rules will be disabled, since they delete objects and this table does not manage them",
                &found,
            ),
        )?;
    }
    shipment.show_the_plan(&mut session, None).await?;
    let Some(stop) = shipment.ask(&session)? else { return Ok(()) };
    if shipment.push.is_stored_already() {
        shipment.say_it_is_stored()?;
    } else {
        shipment.store().await?;
    }
    let result = disable_abandoned(options, &mut session, (&later, &shipment.push.table), number, &stop).await;
    if result.is_err() {
        say(&format!(
            "The table is stored, but some lifecycle rules may still be deleting objects. \
             To finish, run `tagwright rollback --to {number}`."
        ));
    }
    result
}

/// Warns that a rollback does not restore the tags that later versions changed.
///
/// Fails if one of those tags could cause objects to be deleted. For example, a later version wrongly tagged a bucket
/// `Env=dev`, and the older table expires the objects in every bucket with that tag.
async fn check_unrestored_tags(
    session: &mut Session,
    older: &Rc<Table>,
    later: &[&(i64, String)],
) -> Result<(), Failure> {
    let Some((current, _)) = later.last() else { return Ok(()) };
    let general_warning = format!(
        "a rollback does not restore what version {current} overwrote or removed; `tagwright undo {current}` does"
    );
    let Ok(open) = session.open_journal().await else {
        say(&format!("warning: {general_warning}"));
        return Ok(());
    };
    let owner = &session.engine.settings.owner;
    for (number, text) in later.iter().rev() {
        // An unreadable journal must not block a rollback.
        let entries = made_by(&open.journal, *number, text).await.unwrap_or_default();
        if let Some(bucket) = rollback::deletions_on_changed_tags(&session.engine, older, &entries).await?.first() {
            return Err(Failure::message(format!(
                "the older table would start deleting objects in the bucket {bucket}, because version {number} \
                 changed the bucket's tags; nothing was stored; run `tagwright undo {number}`, which restores the \
                 tags first"
            )));
        }
        match count_changes(&entries, owner) {
            0 if number == current => say(&format!("warning: {general_warning}")),
            0 => {}
            count => say(&format!(
                "warning: a rollback does not reverse the {} that version {number} made, except where this table \
                 sets or prunes the same values; `tagwright undo {number}` reverses them",
                counted(count, "change")
            )),
        }
    }
    Ok(())
}

async fn disable_abandoned(
    options: &Options,
    session: &mut Session,
    (later, table): (&[Rc<Table>], &Rc<Table>),
    number: i64,
    stop: &AtomicBool,
) -> Result<(), Failure> {
    let invocation = Invocation { stop: Some(stop), ..Invocation::until(Deadline::distant()) };
    let stored_at = tokio::time::Instant::now();
    let mut found = abandoned::find(&session.engine, later, table).await;
    if !found.rules.is_empty() {
        // The Lambda function caches the old table briefly, so it may still add a lifecycle rule that deletes objects.
        // Wait for that cache to expire, and search again.
        tokio::time::sleep_until(stored_at + RECENT + Duration::from_secs(1)).await;
        found = abandoned::find(&session.engine, later, table).await;
        session.keep_journal().await?;
        let cause = format!("a rollback to version {number}");
        let disable = async |each: Invocation<'_>| abandoned::disable(&session.engine, &found, &cause, each).await;
        let report = with_progress("Disabling", invocation, disable).await?;
        if invocation.is_stopped() {
            return Err(Failure::Interrupted);
        }
        unless_failed(&report)?;
        preview(options, &list_abandoned("Disabled", &found))?;
    }
    match found.failures.first() {
        Some(failure) => {
            Err(Failure::message(format!("some buckets' lifecycle rules could not be checked: {failure}")))
        }
        None => Ok(()),
    }
}

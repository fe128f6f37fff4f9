//! `terraform record`: stores what Terraform manages, for the function and for later commands.

use std::collections::BTreeSet;

use serde_json::json;

use super::args::RecordArguments;
use super::session::Options;
use super::terminal::{Failure, counted, print, print_json, say};
use crate::dependents::recording::Recording;
use crate::dependents::terraform_state::State;
use crate::document::printable;
use crate::reconcile::records::RecordsItem;

pub async fn record(options: &Options, args: &RecordArguments) -> Result<(), Failure> {
    let mut states = super::state_files::read(&args.states, &options.settings.owner)?;
    if states.is_empty() {
        states.push(State::default());
    }
    let (mut session, _) = options.live("terraform record").await?;
    let open = session.open_journal().await.map_err(|why| Failure::message(format!("nothing was recorded: {why}")))?;
    let store = &*open.journal.store;
    let recorded = Recording::recorded_states(store)
        .await
        .map_err(|error| Failure::message(format!("nothing was recorded: {error}")))?;
    let namesakes = recorded.iter().filter(|item| Some(&*item.name) == args.name.as_deref()).map(|item| &item.id);
    if args.states.is_empty() && BTreeSet::from_iter(namesakes).len() > 1 {
        return Err(Failure::message("several recorded states have that name; pass the state itself with --forget"));
    }
    let recordings = Recording::all(states, args.name.as_deref(), &recorded).map_err(|name| {
        Failure::Usage(format!(
            "{name} has no lineage; name it with --name, or pass the output of `terraform state pull`"
        ))
    })?;
    recordings.iter().try_for_each(|recording| check(recording, &recorded, args.forget))?;
    if options.settings.dry_run {
        say("TAGWRIGHT_DRY_RUN is set, so the records were not changed.");
        return Ok(());
    }
    if let Some((why, local)) = &open.only_local {
        local.prepare(open.journal.days)?;
        say(&printable(&format!(
            "warning: the records are kept only on this machine, so no function sees them, because {}",
            why.reason
        )));
    }
    let mut results = Vec::new();
    let mut text = String::new();
    for recording in &recordings {
        let State { name, records, .. } = &recording.state;
        let done = if args.forget { recording.forget(store).await } else { recording.store(store).await };
        done.map_err(|error| {
            Failure::message(format!("the records of {name} were changed only in part ({error}); run this again"))
        })?;
        let count = if args.forget { 0 } else { records.len() };
        results.push(json!({"state": name, "resources": count}));
        let line = if args.forget {
            format!("Dropped the records of {name}. tagwright manages its resources again.")
        } else {
            let other = recording.old_name.as_ref().filter(|old| *old != name);
            let replaced = other.map(|old| format!(" This replaces the records of {old}, which has the same lineage."));
            format!("Recorded {} from {name}.{}", counted(count, "resource"), replaced.unwrap_or_default())
        };
        text += &(printable(&line) + "\n");
    }
    if options.flags.json {
        print_json(&json!({"states": results, "seen_by_function": open.only_local.is_none()}))
    } else {
        print(&text)
    }
}

fn check(recording: &Recording, recorded: &[RecordsItem], forgets: bool) -> Result<(), Failure> {
    let name = &recording.state.name;
    match recording.newer_serial {
        _ if forgets && recording.old_name.is_none() => {
            // Copies of a state share its lineage, so the lineage alone cannot say which records to drop.
            Err(Failure::message(match recording.names_of_its_lineage(recorded).first() {
                Some(other) => format!("{name} was recorded with a name; to drop its records, pass --name {other}"),
                None => format!("{name} is not recorded; `tagwright doctor` lists the states that are"),
            }))
        }
        Some(serial) if !forgets => Err(Failure::message(format!(
            "nothing was recorded, because {name} is older than the recorded state, whose serial is {serial}; \
             pull the state again, or first drop its records with --forget"
        ))),
        _ => Ok(()),
    }
}

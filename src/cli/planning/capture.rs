//! `capture`: saves a live account as a file for `--offline`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use crate::calls::Deadline;
use crate::cli::places::in_each;
use crate::cli::session::{Options, Session};
use crate::cli::terminal::{Failure, counted, files, print, say};
use crate::engine::selection::Covered;
use crate::kinds::resources::Type;
use crate::model::{Place, ProfileParts};
use crate::offline::{AccountFile, CapturedType, Members};
use crate::reconcile::Spec;
use crate::table::shared::{INSTANCE, SNAPSHOT, VOLUME};
use crate::table::type_names::{self, NEWEST_EDITION, SelectedTypes};
use crate::table::{KindId, Table, TableError};

pub async fn run(options: &Options, output: Option<&Path>, more_types: &[String]) -> Result<(), Failure> {
    output.map_or(Ok(()), files::check_replaceable)?;
    let session = options.session().await?;
    let home = session.engine.account.place();
    let name = options.settings.rules_parameter.clone();
    let mut table = session.engine.table.as_ref().map(|loaded| loaded.table.clone());
    let mut parameters = BTreeMap::new();
    match session.stored().await {
        Ok((source, _)) => {
            table = table.or(Table::parse_stored(&source.text, &options.settings.owner).ok().map(Into::into));
            if table.is_none() {
                say("warning: the stored table is invalid, so it cannot be used to choose the accounts, regions and \
                     types to capture; pass a valid table with --rules FILE");
            }
            parameters.insert(name, vec![source.text]);
        }
        Err(TableError::Missing(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let table = table.as_deref();
    let edition = table.map_or(NEWEST_EDITION, |table| table.terms.edition);
    let SelectedTypes { mut kinds, exact, .. } = type_names::select(more_types, edition)
        .map_err(|(_, (message, fix))| Failure::Usage(format!("--type: {message}; {fix}")))?;
    kinds.extend(table.iter().flat_map(|table| table.sections.keys()));
    let requires_backups = table.is_some_and(Table::requires_backups);
    if requires_backups {
        kinds.extend([SNAPSHOT, INSTANCE, VOLUME].into_iter().filter_map(KindId::of_type));
    }
    let captured_at = requires_backups.then(|| session.time());

    let Covered { places, in_doubt: mut failures } = session.places(table).await?;
    let mut file =
        AccountFile { account_id: home.account_id.clone(), region: home.region.clone(), ..AccountFile::default() };
    let mut counts = [0; 4];
    let read = async |place: &Rc<Place>| capture_place(&session, place, table, &kinds, &exact).await;
    for (place, found) in in_each(&places, "Capturing", read).await {
        match found {
            Ok(part) => {
                let part_counts = [
                    part.buckets.len(),
                    part.managed_instances.len(),
                    part.resources.count(),
                    part.snapshot_policies.len(),
                ];
                for (total, count) in counts.iter_mut().zip(part_counts) {
                    *total += count;
                }
                file.put(&place, part);
            }
            Err(cause) if places.len() == 1 && place == *home => failures.push(cause.to_string()),
            Err(cause) => failures.push(format!("{place}: {cause}")),
        }
    }
    if let Some(table) = table.filter(|table| !table.profile_parts.is_empty()) {
        file.organization = members(&session, table, &places, &mut failures).await;
    }
    if !failures.is_empty() {
        return Err(Failure::message(format!("{}; nothing was saved", failures.join(" | "))));
    }
    file.parameters = parameters;
    file.captured_at = captured_at;
    let text = files::account_text(&file)?;
    output.map_or_else(|| print(&text), |path| files::write(path, &text))?;
    let [buckets, nodes, others, policies] = counts;
    let has_others = kinds.iter().filter_map(|kind| kind.type_name()).any(|name| Type::named(name).is_some());
    say(&format!(
        "Captured {}, {}{} and {}{}{}.",
        counted(buckets, "bucket"),
        counted(nodes, "managed instance"),
        if has_others { format!(", {}", counted(others, "other resource")) } else { String::new() },
        counted(policies, "snapshot policy"),
        if places.len() > 1 { format!(" in {} account-region pairs", places.len()) } else { String::new() },
        if table.is_some() { ", apart from any that the table ignores" } else { "" },
    ));
    Ok(())
}

async fn capture_place(
    session: &Session,
    place: &Rc<Place>,
    table: Option<&Table>,
    kinds: &[KindId],
    named_exactly: &[KindId],
) -> Result<AccountFile, Box<dyn std::error::Error>> {
    let account = session.account_at(place).await?;
    let mut file = AccountFile::default();
    let wanted = |spec: &Spec, id: &str| table.is_none_or(|table| !table.ignores(spec, place, id));
    let types = with_their_ancestors(kinds, table, place);
    let is_by_glob =
        |kind| !named_exactly.contains(&kind) && table.is_none_or(|table| table.selects_only_by_glob(kind));
    let captured = |&kind: &&'static Type| CapturedType {
        kind,
        may_be_missing: KindId::of_type(kind.taggable.name).is_some_and(is_by_glob),
    };
    crate::offline::capture(&*account, &Vec::from_iter(types.iter().map(captured)), &wanted, &mut file).await?;
    let mut named = table.iter().flat_map(|table| table.taggables());
    if types.iter().any(|kind| kind.taggable.can_be_backed_up) || named.any(|(taggable, _)| taggable.can_be_backed_up) {
        file.backup_selections = account.backup_selections(Deadline::distant()).await?;
    }
    for name in types.iter().filter_map(|kind| kind.taggable.recycle_bin_type) {
        file.recycle_bin_rules.extend(account.recycle_bin_rules(name, Deadline::distant()).await?);
    }
    if let Some(table) = table {
        file.backups = crate::audit::backups::capture(&*account, table, &file.resources.ids_by_type()).await?;
    }
    Ok(file)
}

/// Reads the name, OU and tags of the organization's accounts, even if this table does not use them. The captured file
/// may later be used with a table that does. If the tags were missing from the file, the accounts would seem untagged.
async fn members(
    session: &Session,
    table: &Table,
    places: &BTreeSet<Rc<Place>>,
    failures: &mut Vec<String>,
) -> Members {
    let account_reader = session.engine.account_reader(ProfileParts::ALL, Deadline::distant());
    let mut all = Vec::new();
    match table.accounts.as_ref().filter(|_| session.within.is_empty()) {
        Some(accounts) => match session.engine.candidates(accounts, ProfileParts::ALL).await {
            Ok(candidates) => all = candidates,
            Err(error) => failures.push(error.to_string()),
        },
        None => {
            for place in places {
                all.push(account_reader.describe(place, None).await);
            }
        }
    }
    failures
        .extend(all.iter().filter_map(|each| Some(format!("{}: {}", each.place.account_id, each.failure.as_ref()?))));
    let each =
        all.iter().filter_map(|each| Some((each.place.account_id.clone(), each.place.profile.as_deref()?.into())));
    Members(each.collect())
}

/// Returns the resource types to capture in this place. These are `kinds`, plus any parent type whose tags the rules
/// read: if volumes copy tags from their instance, instances are captured too. Global types are captured in only one
/// region of each account.
fn with_their_ancestors(kinds: &[KindId], table: Option<&Table>, place: &Place) -> Vec<&'static Type> {
    let parent = |kind: &KindId| table?.parent_read_by(*kind);
    let all: BTreeSet<_> = kinds.iter().flat_map(|kind| std::iter::successors(Some(*kind), parent)).collect();
    all.into_iter()
        .filter_map(|kind| Type::named(kind.type_name()?))
        .filter(|kind| {
            !kind.taggable.is_global || table.is_none_or(|table| table.region_for_global_types(place) == place.region)
        })
        .collect()
}

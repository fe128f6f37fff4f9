//! `capture`: a live account as an offline file.

use std::collections::BTreeSet;
use std::path::Path;

use crate::calls::Deadline;
use crate::cli::plan::kinds_of;
use crate::cli::session::Options;
use crate::cli::terminal::{Failure, counted, files, print, say};
use crate::kinds::resources::Type;
use crate::model::Place;
use crate::offline::AccountFile;
use crate::reconcile::Spec;
use crate::table::shared::{INSTANCE, SNAPSHOT};
use crate::table::{KindId, Table, TableError};

pub async fn run(options: &Options, output: Option<&Path>, more_types: &[String]) -> Result<(), Failure> {
    output.map_or(Ok(()), files::check_replaceable)?;
    let mut kinds = kinds_of(more_types)?;
    let session = options.session().await?;
    let (account, name) = (session.engine.account.clone(), options.settings.rules_parameter.clone());
    let mut file = AccountFile {
        account_id: account.place().account_id.clone(),
        region: account.place().region.clone(),
        ..Default::default()
    };
    let mut table = session.engine.table.as_ref().map(|loaded| loaded.table.clone());
    match session.stored().await {
        Ok((source, _)) => {
            table = table.or(Table::parse_stored(&source.text, &options.settings.owner).ok().map(Into::into));
            file.parameters.insert(name, vec![source.text]);
        }
        Err(TableError::Missing(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let wanted = |spec: &Spec, id: &str| table.as_ref().is_none_or(|table| !table.ignores(spec, account.place(), id));
    kinds.extend(table.iter().flat_map(|table| table.sections.keys()));
    if table.as_deref().is_some_and(Table::requires_backups) {
        kinds.extend([SNAPSHOT, INSTANCE].into_iter().filter_map(KindId::of_type));
        file.captured_at = Some(session.time());
    }
    let types = with_their_ancestors(&kinds, table.as_deref(), account.place());
    let unsaved = |cause: &dyn std::fmt::Display| Failure::message(format!("{cause}; nothing was saved"));
    crate::offline::capture(&*account, &types, &wanted, &mut file).await.map_err(|cause| unsaved(&cause))?;
    let mut named = table.iter().flat_map(|table| table.taggables()).filter(|(_, rules)| rules.spares_backups);
    if types.iter().any(|kind| kind.taggable.can_be_backed_up) || named.any(|(taggable, _)| taggable.can_be_backed_up) {
        file.backup_selections =
            account.backup_selections(Deadline::distant()).await.map_err(|cause| unsaved(&cause))?;
    }
    output.map_or_else(|| print(&file.to_yaml()), |path| files::write(path, &file.to_yaml()))?;
    let (buckets, nodes) =
        (counted(file.buckets.len(), "bucket"), counted(file.managed_instances.len(), "managed instance"));
    let except = if table.is_some() { ", apart from any that the table ignores" } else { "" };
    let others = if types.is_empty() {
        String::new()
    } else {
        format!(", {}", counted(file.resources.count(), "other resource"))
    };
    say(&format!(
        "Captured {buckets}, {nodes}{others} and {}{except}.",
        counted(file.snapshot_policies.len(), "snapshot policy")
    ));
    Ok(())
}

/// Those of the catalogue that this region manages, and the ones whose tags their rules read.
fn with_their_ancestors(kinds: &[KindId], table: Option<&Table>, place: &Place) -> Vec<&'static Type> {
    let parent = |kind: &KindId| {
        let is_read = table?.tag_rules(*kind)?.reads_parent;
        KindId::of_type(kind.spec().parent.filter(|_| is_read)?)
    };
    let all: BTreeSet<_> = kinds.iter().flat_map(|kind| std::iter::successors(Some(*kind), parent)).collect();
    all.into_iter()
        .filter_map(|kind| Type::named(kind.type_name()?))
        .filter(|kind| kind.is_managed_from(place))
        .collect()
}

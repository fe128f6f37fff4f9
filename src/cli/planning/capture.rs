//! `capture`: a live account as an offline file.

use std::path::Path;

use crate::cli::session::Options;
use crate::cli::terminal::{Failure, counted, files, print, say};
use crate::offline::AccountFile;
use crate::reconcile::Spec;
use crate::table::{Table, TableError};

pub async fn run(options: &Options, output: Option<&Path>) -> Result<(), Failure> {
    output.map_or(Ok(()), files::check_replaceable)?;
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
    let wanted = |spec: &Spec, id: &str| table.as_ref().is_none_or(|table| !table.ignores(spec, id));
    let captured = crate::offline::capture(&*account, &wanted, &mut file).await;
    captured.map_err(|cause| Failure::message(format!("{cause}; nothing was saved")))?;
    output.map_or_else(|| print(&file.to_yaml()), |path| files::write(path, &file.to_yaml()))?;
    let (buckets, nodes) =
        (counted(file.buckets.len(), "bucket"), counted(file.managed_instances.len(), "managed instance"));
    let except = if table.is_some() { ", apart from any that the table ignores" } else { "" };
    say(&format!(
        "Captured {buckets}, {nodes} and {}{except}.",
        counted(file.snapshot_policies.len(), "snapshot policy")
    ));
    Ok(())
}

//! `capture`: a live account as an offline file. A read that fails stops it, since a gap would look like "empty".

use std::path::Path;

use futures_util::future::try_join4;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::calls::{CallResult, Deadline, Fault, Pace};
use crate::cli::session::Options;
use crate::cli::terminal::files;
use crate::cli::terminal::output::{Failure, counted, print, say};
use crate::engine::Account;
use crate::kinds::buckets::{Bucket, Contents};
use crate::kinds::nodes::observe::AT_ONCE;
use crate::kinds::nodes::{BATCH, NodeFilter};
use crate::offline::{AccountFile, BucketState, NodeState};
use crate::table::store::TableError;
use crate::table::{Rules, Table};

pub async fn run(options: &Options, output: Option<&Path>) -> Result<(), Failure> {
    output.map_or(Ok(()), files::check_replaceable)?;
    let mut session = options.session().await?;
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
    read(&*account, table.as_deref(), &mut file)
        .await
        .map_err(|cause| Failure::message(format!("{cause}; nothing was saved")))?;
    if !file.snapshot_policies.is_empty() {
        session.find_dlm_role().await;
        file.dlm_role_arn = session.engine.settings.dlm_role.clone();
    }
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

/// A resource that is deleted while the account is being read is left out.
fn unless_gone<T>(name: impl ToString, result: CallResult<T>) -> Result<Option<T>, String> {
    match result {
        Err(error) if error.fault == Fault::Gone => Ok(None),
        result => result.map(Some).map_err(|error| format!("{}: {error}", name.to_string())),
    }
}

async fn read(
    account: &dyn Account,
    table: Option<&Table>,
    file: &mut AccountFile,
) -> Result<(), Box<dyn std::error::Error>> {
    let (deadline, pace) = (Deadline::distant(), &Pace::default());
    let ignored = |section: fn(&Table) -> &Option<Rules>, id: &str| {
        table.and_then(|table| section(table).as_ref()).is_some_and(|rules| rules.ignores(id))
    };

    let names = deadline.all_pages(|cursor| account.list_buckets(cursor)).await?;
    let buckets =
        stream::iter(names.into_iter().filter(|name| !ignored(|table| &table.buckets, name))).map(|name| async move {
            Ok::<_, String>(unless_gone(&name, bucket(account, &name, deadline).await)?.map(|state| (name, state)))
        });
    file.buckets = buckets.buffered(10).try_collect::<Vec<_>>().await?.into_iter().flatten().collect();

    let nodes = deadline.all_pages(|cursor| pace.call(account.describe_nodes(NodeFilter::All, cursor))).await?;
    let nodes = nodes.into_iter().filter(|(id, _)| !ignored(|table| &table.managed_instances, id.as_str()));
    let nodes = stream::iter(nodes).map(|(id, facts)| async move {
        let tags = unless_gone(&id, deadline.retry(|| pace.call(account.node_tags(&id))).await)?;
        Ok::<_, String>(tags.map(|tags| (id, NodeState { tags, facts })))
    });
    file.managed_instances = nodes.buffered(AT_ONCE).try_collect::<Vec<_>>().await?.into_iter().flatten().collect();

    let mut ids: Vec<_> = file.managed_instances.values().filter_map(|node| node.facts.activation_id.clone()).collect();
    ids.sort();
    ids.dedup();
    for batch in ids.chunks(BATCH) {
        file.activations
            .extend(deadline.all_pages(|cursor| pace.call(account.describe_activations(batch, cursor))).await?);
    }
    for (id, _) in deadline.retry(|| account.list_policies()).await? {
        file.snapshot_policies
            .extend(unless_gone(&id, deadline.retry(|| account.policy(&id)).await)?.map(|policy| (id, policy)));
    }
    Ok(())
}

async fn bucket(account: &dyn Account, name: &str, deadline: Deadline) -> CallResult<BucketState> {
    let at = Bucket { name, region: &account.place().region };
    let contents = async {
        let listed = deadline.retry(|| account.contents(at)).await;
        listed.or_else(|error| if error.fault == Fault::Denied { Ok(Contents::Unlistable) } else { Err(error) })
    };
    let (tags, lifecycle, versioning) = (
        deadline.retry(|| account.bucket_tags(at)),
        deadline.retry(|| account.lifecycle(at)),
        deadline.retry(|| account.versioning(at)),
    );
    let (tags, lifecycle, versioning, contents) = try_join4(tags, lifecycle, versioning, contents).await?;
    Ok(BucketState {
        region: None,
        tags,
        versioning,
        contents,
        lifecycle: lifecycle.rules,
        transition_minimum_size: lifecycle.minimum_size,
    })
}

//! Reads the version history of SSM parameters, and writes and deletes parameters.

use async_trait::async_trait;
use aws_sdk_ssm::types::ParameterType;

use crate::aws::errors::Called;
use crate::aws::{Aws, non_empty, to_chrono};
use crate::calls::{CallResult, Page};
use crate::table::store::versions::{ParameterEdits, StoredName, Version};

#[async_trait(?Send)]
impl ParameterEdits for Aws {
    async fn history(&self, name: &str, cursor: Option<String>) -> CallResult<Page<Version>> {
        let call = self.ssm().get_parameter_history().name(name).with_decryption(true).max_results(50);
        let reply = call.set_next_token(cursor).send().await.called("ssm:GetParameterHistory")?;
        let items = reply.parameters.into_iter().flatten().map(|each| Version {
            number: each.version,
            time: each.last_modified_date().and_then(to_chrono),
            key: each.key_id,
            value: each.value.unwrap_or_default(),
            user: each.last_modified_user,
        });
        Ok(Page { items: items.collect(), next: non_empty(reply.next_token) })
    }

    async fn names_below(&self, path: &str, cursor: Option<String>) -> CallResult<Page<StoredName>> {
        let call = self.ssm().get_parameters_by_path().path(path).recursive(true).set_next_token(cursor);
        let reply = call.send().await.called("ssm:GetParametersByPath")?;
        let names = reply.parameters.into_iter().flatten().filter_map(|each| {
            Some(StoredName { name: each.name?, is_secret: each.r#type == Some(ParameterType::SecureString) })
        });
        Ok(Page { items: names.collect(), next: non_empty(reply.next_token) })
    }

    async fn put_parameter(&self, name: &str, value: &str, exists: bool, key: Option<&str>) -> CallResult<i64> {
        let call = self.ssm().put_parameter().name(name).value(value).overwrite(exists);
        let call = match key {
            Some(key) => call.r#type(ParameterType::SecureString).key_id(key),
            None => call.set_type((!exists).then_some(ParameterType::String)),
        };
        Ok(call.send().await.called("ssm:PutParameter")?.version)
    }

    async fn delete_parameters(&self, names: &[String]) -> CallResult<()> {
        let call = self.ssm().delete_parameters().set_names(Some(names.into()));
        call.send().await.called("ssm:DeleteParameters").map(drop)
    }
}

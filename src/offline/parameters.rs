//! Parameter Store in the offline account.

use async_trait::async_trait;

use super::calls::page;
use super::{AccountFile, Offline, Refused};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::table::store::versions::{ParameterEdits, StoredName, Version};
use crate::table::{Parameter, ParameterStore};

#[async_trait(?Send)]
impl ParameterStore for Offline {
    async fn parameter(&self, name: &str) -> CallResult<Parameter> {
        let read = |file: &mut AccountFile| {
            let values = file.parameters.get(name).ok_or(Refused::Gone)?;
            let value = values.last().ok_or("the parameter has no value")?.clone();
            Ok(Parameter { value, version: values.len() as i64, is_secret: false })
        };
        self.call("ssm:GetParameter", name, read).await
    }

    async fn parameter_values(&self, names: &[String]) -> CallResult<Vec<Option<String>>> {
        let values = |file: &AccountFile| names.iter().map(|name| file.parameters.get(name)?.last().cloned()).collect();
        self.call("ssm:GetParameters", "", |file| Ok(values(file))).await
    }
}

#[async_trait(?Send)]
impl ParameterEdits for Offline {
    async fn history(&self, name: &str, _: Option<String>) -> CallResult<Page<Version>> {
        let list = |file: &mut AccountFile| {
            let values = (1..).zip(file.parameters.get(name).ok_or(Refused::Gone)?.clone());
            let versions = values.map(|(number, value)| Version { number, value, time: None, user: None, key: None });
            Ok(Page { items: versions.collect(), next: None })
        };
        self.call("ssm:GetParameterHistory", name, list).await
    }

    async fn names_below(&self, path: &str, cursor: Option<String>) -> CallResult<Page<StoredName>> {
        let below =
            |name: &String, _: &_| name.starts_with(path).then(|| StoredName { name: name.clone(), is_secret: false });
        self.call("ssm:GetParametersByPath", path, |file| Ok(page(&file.parameters, cursor.as_deref(), 10, below)))
            .await
    }

    async fn put_parameter(&self, name: &str, value: &str, exists: bool, _: Option<&str>) -> CallResult<i64> {
        let put = |file: &mut AccountFile| {
            let values = file.parameters.entry(name.into()).or_default();
            if !exists && !values.is_empty() {
                return Ok(None);
            }
            values.push(value.into());
            Ok(Some(values.len() as i64))
        };
        let taken = CallError::new("ssm:PutParameter", Fault::Invalid, "the parameter already exists");
        self.call(taken.call, name, put)
            .await?
            .ok_or(CallError { code: Some("ParameterAlreadyExists".into()), ..taken })
    }

    async fn delete_parameters(&self, names: &[String]) -> CallResult<()> {
        let delete = |file: &mut AccountFile| Ok(names.iter().filter_map(|name| file.parameters.remove(name)).count());
        self.call("ssm:DeleteParameters", "", delete).await.map(drop)
    }
}

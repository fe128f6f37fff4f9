//! Reads parameters from SSM Parameter Store.

use async_trait::async_trait;

use super::Aws;
use super::call_names::{self, CallName};
use super::errors::Called;
use crate::calls::{CallError, CallResult, Fault};
use crate::table::{Parameter, ParameterStore};

#[async_trait(?Send)]
impl ParameterStore for Aws {
    async fn parameter(&self, name: &str) -> CallResult<Parameter> {
        const CALL: CallName = call_names::SSM_GET_PARAMETER;
        let reply = self.ssm().get_parameter().name(name).with_decryption(true).send().await.called(CALL)?;
        let found = reply.parameter.and_then(|found| {
            let is_secret = found.r#type == Some(aws_sdk_ssm::types::ParameterType::SecureString);
            Some(Parameter { value: found.value?, version: found.version, is_secret })
        });
        found.ok_or_else(|| CallError::new(CALL, Fault::Transient, "the reply has no value"))
    }

    async fn parameter_values(&self, names: &[String]) -> CallResult<Vec<Option<String>>> {
        let call = self.ssm().get_parameters().set_names(Some(names.into())).with_decryption(true);
        let reply = call.send().await.called(call_names::SSM_GET_PARAMETERS)?;
        let value = |name: &String| {
            let found =
                reply.parameters().iter().find(|found| [found.name(), found.arn()].contains(&Some(name.as_str())));
            found?.value.clone()
        };
        Ok(names.iter().map(value).collect())
    }
}

//! The real account, through the AWS SDK.

mod buckets;
mod dlm_dates;
mod dlm_shapes;
pub mod errors;
mod lifecycle_shapes;
mod lifecycle_xml;
mod managed_instances;
mod parameters;
pub mod queue;
mod snapshot_policies;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader, SdkConfig};
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;

use crate::calls::{CallResult, Deadline};
use crate::engine::{Account, Place};
use errors::Called;

/// Each client is built when it is first used, so a run pays only for the services that it calls.
pub struct Aws {
    pub config: SdkConfig,
    place: Place,
    /// `aws`, `aws-cn` or the like, for ARNs.
    partition: String,
    s3: RefCell<HashMap<String, aws_sdk_s3::Client>>,
    s3_control: RefCell<HashMap<String, aws_sdk_s3control::Client>>,
    ssm: OnceCell<aws_sdk_ssm::Client>,
    dlm: OnceCell<aws_sdk_dlm::Client>,
}

/// The settings that the function and the CLI share.
pub fn loader() -> ConfigLoader {
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(http_client())
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().operation_timeout(Duration::from_secs(10)).build())
}

/// One pool for every service, so that root certificates are parsed once.
pub fn http_client() -> SharedHttpClient {
    let connector = SharedHttpConnector::new(Connectors::default());
    http_client_fn(move |_, _| connector.clone())
}

/// Parsing the root certificates is the largest part of a cold start, so it waits for the first `https` call.
#[derive(Debug, Default)]
struct Connectors {
    secure: OnceLock<Connector>,
    plain: OnceLock<Connector>,
}

impl HttpConnector for Connectors {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let builder = || Connector::builder().proxy_config(ProxyConfig::from_env());
        // The plain connector cannot speak to an `https` address at all, so nothing is ever downgraded.
        let connector = match request.uri().starts_with("http://") {
            true => self.plain.get_or_init(|| builder().build_http()),
            false => self.secure.get_or_init(|| builder().tls_provider(Provider::Rustls(CryptoMode::Ring)).build()),
        };
        connector.call(request)
    }
}

impl Aws {
    /// `caller` is any ARN of the account: it gives the account id and the partition.
    pub fn new(config: SdkConfig, caller: &str) -> Result<Self, String> {
        let region = config.region().ok_or("no region is set; set AWS_REGION")?.to_string();
        let ["arn", partition, _, _, account_id, _] = caller.splitn(6, ':').collect::<Vec<_>>()[..] else {
            return Err(format!("the account cannot be told from {caller}"));
        };
        let (s3, s3_control, ssm, dlm) = Default::default();
        Ok(Self {
            place: Place { account_id: account_id.into(), region },
            partition: partition.into(),
            config,
            s3,
            s3_control,
            ssm,
            dlm,
        })
    }

    pub fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| aws_sdk_ssm::Client::new(&self.config))
    }
}

/// The ARN of whoever the credentials belong to.
pub async fn caller(config: &SdkConfig, deadline: Deadline) -> CallResult<String> {
    let sts = aws_sdk_sts::Client::new(config);
    let identity =
        deadline.retry(|| async { sts.get_caller_identity().send().await.called("sts:GetCallerIdentity") }).await?;
    Ok(identity.arn.unwrap_or_default())
}

impl Account for Aws {
    fn place(&self) -> &Place {
        &self.place
    }
}

/// AWS sends an empty token for the last page, and empty text for a fact that it lacks.
pub fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub fn to_chrono(time: &aws_smithy_types::DateTime) -> Option<chrono::DateTime<chrono::Utc>> {
    chrono::DateTime::from_timestamp(time.secs(), time.subsec_nanos())
}

/// None for an empty list, which the SDK would otherwise send as `[]`.
fn listed<T, U>(items: &[T], convert: impl FnMut(&T) -> U) -> Option<Vec<U>> {
    (!items.is_empty()).then(|| items.iter().map(convert).collect())
}

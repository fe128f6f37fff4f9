//! The real account, through the AWS SDK.

mod buckets;
mod dlm_dates;
mod dlm_shapes;
pub mod errors;
pub mod http;
mod lifecycle_shapes;
mod lifecycle_xml;
mod nodes;
mod parameters;
mod policies;
pub mod queue;
mod replies;
mod silence;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, ConfigLoader, SdkConfig};
use errors::Called;
use replies::WholeReplies;
use silence::Silence;

use crate::calls::{CallResult, Deadline};
use crate::engine::{Account, Place};

/// Each client is built when it is first used, so a run pays only for the services that it calls.
pub struct Aws {
    pub config: SdkConfig,
    place: Place,
    /// `aws`, `aws-cn` or the like, for ARNs.
    partition: String,
    pub silence: Silence,
    s3: RefCell<HashMap<String, aws_sdk_s3::Client>>,
    s3_control: RefCell<HashMap<String, aws_sdk_s3control::Client>>,
    ssm: OnceCell<aws_sdk_ssm::Client>,
    dlm: OnceCell<aws_sdk_dlm::Client>,
}

/// The settings that the function and the CLI share.
pub fn loader() -> ConfigLoader {
    // A `credential_process` may wait for a person to touch a key or sign in.
    let credentials = IdentityCache::lazy().load_timeout(Duration::from_secs(300)).build();
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(http::client())
        .retry_config(RetryConfig::disabled())
        .identity_cache(credentials)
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
            silence: Silence::default(),
            s3,
            s3_control,
            ssm,
            dlm,
        })
    }

    pub fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| {
            let config = aws_sdk_ssm::config::Builder::from(&self.config);
            aws_sdk_ssm::Client::from_conf(config.interceptor(WholeReplies).interceptor(self.silence.clone()).build())
        })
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

//! Access to a real AWS account. Calls use the AWS SDK, or the generic client in `client/` for the services whose SDK
//! crate tagwright does not link.

mod buckets;
pub mod call_names;
mod client;
mod dlm_dates;
mod dlm_shapes;
mod errors;
mod http;
mod journal;
mod lifecycle_shapes;
mod lifecycle_xml;
mod lookups;
mod members;
mod missing_hosts;
mod nodes;
#[cfg(feature = "cli")]
pub mod operator;
mod organization;
mod parameters;
mod policies;
mod queue;
mod replies;
mod resources;
mod silence;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, ConfigLoader, SdkConfig};
use errors::Called;
use replies::WholeReplies;
use silence::Silence;

use crate::calls::{CallResult, Deadline};
use crate::engine::Queue;
use crate::engine::settings::variable;
use crate::model::{Arn, Place};
use crate::table::{Account, MemberRole};

/// The AWS clients for one account and region. Each is built on first use, so unused services cost no time.
pub struct Aws {
    config: SdkConfig,
    place: Rc<Place>,
    /// The AWS partition to use in ARNs, such as `aws` or `aws-cn`.
    partition: String,
    /// The ARN of the Lambda function or, in the CLI, of the IAM identity that runs the command.
    caller: String,
    silence: Silence,
    /// The name of tagwright's CloudFormation stack. If TAGWRIGHT_DLM_ROLE_ARN is not set, the role is read from this
    /// stack's outputs. Only the CLI sets this field.
    stack: Option<String>,
    s3: RefCell<HashMap<String, aws_sdk_s3::Client>>,
    s3_control: RefCell<HashMap<String, aws_sdk_s3control::Client>>,
    ssm: OnceCell<aws_sdk_ssm::Client>,
    dlm: OnceCell<aws_sdk_dlm::Client>,
    sts: OnceCell<aws_sdk_sts::Client>,
    senders: client::Senders,
    network_check: missing_hosts::NetworkCheck,
    member_credentials: members::CredentialCache,
    /// `None` for the account and region that tagwright runs in, and `Some` for any other.
    visit: Option<members::Visit>,
}

/// The SDK configuration that the function and the CLI share.
fn loader() -> ConfigLoader {
    // The timeout is long because a `credential_process` may wait for a person to touch a security key or sign in.
    let credentials = IdentityCache::lazy().load_timeout(Duration::from_secs(300)).build();
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(http::client())
        .retry_config(RetryConfig::disabled())
        .identity_cache(credentials)
}

/// Builds the AWS clients and the work queues for the Lambda function with this ARN.
pub async fn connect_function(arn: &str, deadline: Deadline) -> Result<(Rc<Aws>, Option<Rc<dyn Queue>>), String> {
    // Lambda always puts the role's credentials and the region in environment variables.
    let region = region_variable().ok_or("no region is set; set AWS_REGION")?;
    let loader = loader().credentials_provider(aws_config::environment::EnvironmentVariableCredentialsProvider::new());
    let config = loader.region(aws_config::Region::new(region)).load().await;
    // Under `sam local`, the function's ARN has a made-up account ID, so ask STS for the real one. The SQS queues do
    // not exist there either.
    let (caller, queue_url) = match variable("AWS_SAM_LOCAL") {
        Some(_) => (caller(&config, deadline).await.map_err(|error| error.to_string())?, None),
        None => (arn.into(), variable("TAGWRIGHT_QUEUE_URL")),
    };
    let queue = queue_url.map(|url| Rc::new(queue::Sqs::new(&config, url, variable("TAGWRIGHT_SWEEP_QUEUE_URL"))) as _);
    Ok((Rc::new(Aws::new(config, &caller)?), queue))
}

fn region_variable() -> Option<String> {
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"))
}

impl Aws {
    /// `caller` can be any ARN in the account. The account id and the partition are taken from it.
    fn new(config: SdkConfig, caller: &str) -> Result<Self, String> {
        let region = config.region().ok_or("no region is set; set AWS_REGION")?.to_string();
        let arn = Arn::parse(caller).ok_or_else(|| format!("the account id cannot be read from the ARN {caller}"))?;
        Ok(Self::for_place(config, Place::new(arn.account_id, &region), arn.partition, caller))
    }

    fn for_place(config: SdkConfig, place: Rc<Place>, partition: &str, caller: &str) -> Self {
        Self {
            config,
            place,
            partition: partition.into(),
            caller: caller.into(),
            silence: Silence::default(),
            stack: None,
            s3: RefCell::default(),
            s3_control: RefCell::default(),
            ssm: OnceCell::new(),
            dlm: OnceCell::new(),
            sts: OnceCell::new(),
            senders: client::Senders::default(),
            network_check: missing_hosts::NetworkCheck::default(),
            member_credentials: members::CredentialCache::default(),
            visit: None,
        }
    }

    pub fn caller_arn(&self) -> &str {
        &self.caller
    }

    fn ssm(&self) -> &aws_sdk_ssm::Client {
        self.ssm.get_or_init(|| {
            let config = aws_sdk_ssm::config::Builder::from(&self.config);
            aws_sdk_ssm::Client::from_conf(config.interceptor(WholeReplies).interceptor(self.silence.clone()).build())
        })
    }
}

/// The ARN of whoever the credentials belong to.
async fn caller(config: &SdkConfig, deadline: Deadline) -> CallResult<String> {
    let sts = aws_sdk_sts::Client::new(config);
    let identity = deadline
        .retry(|| async { sts.get_caller_identity().send().await.called(call_names::STS_GET_CALLER_IDENTITY) })
        .await?;
    Ok(identity.arn.unwrap_or_default())
}

#[async_trait(?Send)]
impl Account for Aws {
    fn place(&self) -> &Rc<Place> {
        &self.place
    }

    #[cfg(feature = "cli")]
    fn inspection(&self) -> &dyn crate::table::inspection::Inspection {
        self
    }

    async fn enter(
        self: Rc<Self>,
        place: &Rc<Place>,
        role: &MemberRole<'_>,
        deadline: Deadline,
    ) -> CallResult<Rc<dyn Account>> {
        Ok(self.visit(place, role, deadline).await?)
    }
}

/// Treats an empty string as absent. AWS sends an empty token on the last page, and an empty string for a missing
/// field.
fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn to_chrono(time: &aws_smithy_types::DateTime) -> Option<chrono::DateTime<chrono::Utc>> {
    chrono::DateTime::from_timestamp(time.secs(), time.subsec_nanos())
}

/// Converts each item of a list. Returns `None` for an empty list, so that the SDK omits the field instead of sending
/// `[]`.
fn listed<T, U>(items: &[T], convert: impl FnMut(&T) -> U) -> Option<Vec<U>> {
    (!items.is_empty()).then(|| items.iter().map(convert).collect())
}

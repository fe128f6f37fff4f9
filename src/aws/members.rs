//! Builds clients for other accounts and regions, assuming the member role where needed.
//!
//! The SDK's AssumeRole provider caches nothing, and the SDK's identity cache never evicts an entry. So this module
//! caches each account's credentials itself, and the clients for member accounts have their identity cache turned off.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::identity::IdentityCache;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use lru::LruCache;
use tokio::sync::Mutex;

use super::Aws;
use super::call_names::{self, CallName};
use super::client::damaged;
use super::errors::Called;
use crate::calls::{CallError, CallResult, Deadline, Fault};
use crate::model::{Owner, Place};
use crate::table::{MemberRole, ParameterStore};

const MAX_CACHED_ROLES: NonZero<usize> = NonZero::new(2000).unwrap();
/// How long before their expiry an assumed role's credentials are renewed. The credentials last an hour.
const RENEWAL_MARGIN: Duration = Duration::from_secs(180);
const CALL: CallName = call_names::STS_ASSUME_ROLE;

/// The cached credentials of member accounts, keyed by role ARN.
pub struct CredentialCache(RefCell<LruCache<String, RoleCredentials>>);

impl Default for CredentialCache {
    fn default() -> Self {
        Self(LruCache::sparse(MAX_CACHED_ROLES).into())
    }
}

/// The role and session name that tagwright used to enter another account or region. They are kept so that
/// `members_dlm_role` can enter the same account again, in the hub's region.
pub struct Visit {
    /// The clients for the hub, which is tagwright's own account and region.
    pub hub: Rc<Aws>,
    role: String,
    session: String,
    owner: Owner,
}

/// Deriving `Debug` is safe, because `Credentials` hides the secret key and the session token when printed.
#[derive(Clone, Debug)]
struct RoleCredentials {
    sts: aws_sdk_sts::Client,
    role_arn: String,
    session: String,
    /// The lock is held during AssumeRole, so that concurrent work in several regions of one account waits for a single
    /// AssumeRole call.
    cached: Arc<Mutex<Option<Credentials>>>,
}

impl RoleCredentials {
    async fn current(&self) -> CallResult<Credentials> {
        let mut cached = self.cached.lock().await;
        let lasts = |time| move |keys: &Credentials| keys.expiry().is_some_and(|end| end > SystemTime::now() + time);
        if let Some(keys) = cached.clone().filter(lasts(RENEWAL_MARGIN)) {
            return Ok(keys);
        }
        match self.fetch().await {
            Ok(keys) => Ok(cached.insert(keys).clone()),
            Err(error) => cached.clone().filter(lasts(Duration::ZERO)).ok_or(error),
        }
    }

    async fn fetch(&self) -> CallResult<Credentials> {
        let call = self.sts.assume_role().role_arn(&self.role_arn).role_session_name(&self.session);
        let keys = call.send().await.called(CALL).map_err(|error| self.explained(error))?.credentials;
        let keys = keys.filter(|keys| !keys.access_key_id.is_empty()).ok_or_else(|| damaged(CALL))?;
        let expiry = SystemTime::try_from(keys.expiration).ok();
        Ok(Credentials::new(
            keys.access_key_id,
            keys.secret_access_key,
            Some(keys.session_token),
            expiry,
            "member role",
        ))
    }

    /// Adds the possible causes to a denied AssumeRole. STS returns the same error whether the role is missing, does
    /// not trust the caller, or is blocked by an SCP.
    fn explained(&self, error: CallError) -> CallError {
        if error.fault != Fault::Denied {
            return error;
        }
        let fix = "is missing, does not trust this caller, or is blocked by an SCP; deploy the member template there";
        CallError { cause: format!("{}; {} {fix}, or leave the account out", error.cause, self.role_arn), ..error }
    }
}

impl ProvideCredentials for RoleCredentials {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.current().await.map_err(CredentialsError::provider_error) })
    }
}

impl Aws {
    /// Returns clients for another account or region. The member role is assumed straight away, so that an inaccessible
    /// account fails once, and not once for each resource.
    pub async fn visit(
        self: &Rc<Self>,
        place: &Rc<Place>,
        role: &MemberRole<'_>,
        deadline: Deadline,
    ) -> CallResult<Rc<Self>> {
        let mut config = self.config.to_builder().region(Region::new(place.region.clone()));
        if place.account_id != self.place.account_id {
            let role_arn = format!("arn:{}:iam::{}:role/{}", self.partition, place.account_id, role.name);
            let sts = self.sts.get_or_init(|| aws_sdk_sts::Client::new(&self.config)).clone();
            let new = || RoleCredentials {
                sts,
                role_arn: role_arn.clone(),
                session: role.session.into(),
                cached: Arc::default(),
            };
            let keys = self.member_credentials.0.borrow_mut().get_or_insert(role_arn.clone(), new).clone();
            deadline.retry(|| keys.current()).await?;
            config = config
                .credentials_provider(SharedCredentialsProvider::new(keys))
                .identity_cache(IdentityCache::no_cache());
        }
        let mut aws = Self::for_place(config.build(), place.clone(), &self.partition, &self.caller);
        aws.silence.gives_up = self.silence.gives_up;
        aws.visit = Some(Visit {
            hub: self.clone(),
            role: role.name.into(),
            session: role.session.into(),
            owner: role.owner.clone(),
        });
        Ok(Rc::new(aws))
    }

    /// Reads the ARN of a member account's DLM role from an SSM parameter in that account. The member template creates
    /// this parameter only in the hub's region, where the function runs. So if the current region has no such
    /// parameter, the hub's region is tried next.
    pub(super) async fn members_dlm_role(&self, visit: &Visit) -> CallResult<String> {
        let name = format!("/{}/dlm-role", visit.owner);
        let mut found = self.parameter(&name).await;
        if found.as_ref().is_err_and(|error| error.fault == Fault::Gone) && self.place.region != visit.hub.place.region
        {
            let role = MemberRole { name: &visit.role, session: &visit.session, owner: &visit.owner };
            found = visit
                .hub
                .visit(&self.place.in_region(&visit.hub.place.region), &role, Deadline::distant())
                .await?
                .parameter(&name)
                .await;
        }
        found.map(|parameter| parameter.value).map_err(|error| match error.fault {
            Fault::Gone => {
                let fix = "deploy the member template in the hub's region too, or set `execution_role_arn`";
                CallError::new(error.call, Fault::Invalid, format!("this account has no parameter {name}; {fix}"))
            }
            _ => error,
        })
    }
}

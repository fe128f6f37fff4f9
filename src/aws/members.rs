//! Gets into other accounts and regions.
//!
//! The SDK's own provider for a role keeps nothing, and its cache of identities never lets one go. So each account's
//! keys are kept here, and the clients for a member have no cache of their own.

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

const MOST_KEPT: NonZero<usize> = NonZero::new(2000).unwrap();
/// Keys last an hour, and are renewed this long before that ends.
const MARGIN: Duration = Duration::from_secs(180);
const CALL: CallName = call_names::STS_ASSUME_ROLE;

/// By the role's ARN.
pub struct Keyring(RefCell<LruCache<String, Keys>>);

impl Default for Keyring {
    fn default() -> Self {
        Self(LruCache::sparse(MOST_KEPT).into())
    }
}

/// How a place that is not the stack's own was reached.
pub struct Visit {
    pub hub: Rc<Aws>,
    role: String,
    session: String,
    owner: Owner,
}

/// Printing `Credentials` leaves out the secret and the token.
#[derive(Clone, Debug)]
struct Keys {
    sts: aws_sdk_sts::Client,
    role_arn: String,
    session: String,
    /// Held across the call, so that an account's regions share it.
    kept: Arc<Mutex<Option<Credentials>>>,
}

impl Keys {
    async fn current(&self) -> CallResult<Credentials> {
        let mut kept = self.kept.lock().await;
        let lasts = |time| move |keys: &Credentials| keys.expiry().is_some_and(|end| end > SystemTime::now() + time);
        if let Some(keys) = kept.clone().filter(lasts(MARGIN)) {
            return Ok(keys);
        }
        match self.fetch().await {
            Ok(keys) => Ok(kept.insert(keys).clone()),
            Err(error) => kept.clone().filter(lasts(Duration::ZERO)).ok_or(error),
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

    /// STS gives one answer for all three causes.
    fn explained(&self, error: CallError) -> CallError {
        if error.fault != Fault::Denied {
            return error;
        }
        let fix = "is missing, does not trust this caller, or is barred by an SCP; deploy the member template there";
        CallError { cause: format!("{}; {} {fix}, or leave the account out", error.cause, self.role_arn), ..error }
    }
}

impl ProvideCredentials for Keys {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.current().await.map_err(CredentialsError::provider_error) })
    }
}

impl Aws {
    /// The role is assumed at once, so that an account that cannot be entered fails as a whole.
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
            let new = || Keys { sts, role_arn: role_arn.clone(), session: role.session.into(), kept: Arc::default() };
            let keys = self.keyring.0.borrow_mut().get_or_insert(role_arn.clone(), new).clone();
            deadline.retry(|| keys.current()).await?;
            config = config
                .credentials_provider(SharedCredentialsProvider::new(keys))
                .identity_cache(IdentityCache::no_cache());
        }
        let mut aws = Self::in_place(config.build(), place.clone(), &self.partition, &self.caller);
        aws.silence.gives_up = self.silence.gives_up;
        aws.visit = Some(Visit {
            hub: self.clone(),
            role: role.name.into(),
            session: role.session.into(),
            owner: role.owner.clone(),
        });
        Ok(Rc::new(aws))
    }

    /// The member template makes its roles in the hub's region, and puts the parameter there. One in the place's own
    /// region comes first.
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

//! One small, generic client for every AWS service whose SDK crate tagwright does not link. Hundreds more SDK crates
//! would make the build far too slow.
//!
//! The client is built on the SDK's runtime, so it shares the signer, the cached credentials and the connections with
//! the SDK's clients. Like them it makes one attempt for each call, and `calls.rs` decides whether to retry.

mod endpoint;
mod reply;
mod request;
mod xml;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use aws_runtime::auth::SigV4OperationSigningConfig;
use aws_runtime::auth::sigv4::{SCHEME_ID, SigV4AuthScheme};
use aws_smithy_runtime::client::orchestrator::operation::Operation;
use aws_smithy_runtime_api::client::auth::AuthSchemeOptionResolverParams;
use aws_smithy_runtime_api::client::auth::static_resolver::StaticAuthSchemeOptionResolver;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, SensitiveOutput};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponentsBuilder;
use aws_smithy_runtime_api::client::runtime_plugin::StaticRuntimePlugin;
use aws_smithy_runtime_api::client::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_smithy_types::config_bag::Layer;
use aws_smithy_types::error::ErrorMetadata;
use aws_types::SigningName;
use aws_types::region::{Region, SigningRegion};
use reply::Reply;
pub use request::ApiCall;
use serde_json::Value;

use super::Aws;
use super::errors::{Called, NO_CREDENTIALS};
use super::replies::Unsound;
use crate::calls::{CallError, CallResult, Fault};
use crate::kinds::resources::catalogue::{Meaning, Service};

/// The size limit of the `Senders` cache, which is emptied when it is full. A sweep of every type uses hundreds of
/// different operations once each, so caching a sender for every operation would waste memory.
const MOST_SENDERS: usize = 100;

type Sender = Operation<HttpRequest, Reply, ErrorMetadata>;

/// A cache of the SDK `Operation` objects that send requests, keyed by service and operation name.
#[derive(Default)]
pub struct Senders(RefCell<HashMap<[&'static str; 2], Rc<Sender>>>);

pub fn damaged(call: impl Into<&'static str>) -> CallError {
    CallError::new(call, Fault::Transient, Unsound::Damaged.to_string())
}

impl Aws {
    /// Sends a read request, and returns the reply as JSON. `paths` lists the fields that the caller needs, and other
    /// fields may be dropped. The first path also identifies a valid reply: if it is `Stacks.member`, a reply is
    /// expected to have `Stacks`. `Reply::document` has the exact check for each protocol.
    pub(super) async fn read(&self, request: ApiCall, paths: &[&str]) -> CallResult<Value> {
        self.send(&request).await?.document(&request, paths).ok_or_else(|| damaged(request.name))
    }

    pub(super) async fn write(&self, request: ApiCall) -> CallResult<()> {
        if self.send(&request).await?.confirms(&request) { Ok(()) } else { Err(damaged(request.name)) }
    }

    async fn send(&self, request: &ApiCall) -> CallResult<Reply> {
        let http =
            request.to_http().map_err(|error| CallError::new(request.name, Fault::Invalid, error.to_string()))?;
        let reply = Box::pin(self.sender(request)?.invoke(http)).await;
        reply.called(request.name).map_err(|error| {
            let is_this_error =
                |code: &str, words: &str| error.code.as_deref() == Some(code) && error.cause.contains(words);
            let fault = match request.service.errors.iter().find(|(code, words, _)| is_this_error(code, words)) {
                Some((.., Meaning::Unavailable)) => return CallError { service_is_missing: true, ..error },
                Some((.., Meaning::Throttled)) => Fault::Throttled,
                Some((.., Meaning::Gone)) => Fault::Gone,
                Some((.., Meaning::NotReady)) => Fault::NotReady,
                Some((.., Meaning::Expired)) => Fault::Expired,
                None => error.fault,
            };
            CallError { fault, ..error }
        })
    }

    fn sender(&self, request: &ApiCall) -> CallResult<Rc<Sender>> {
        let key = [request.service.name, request.name.as_str()];
        if let Some(sender) = self.senders.0.borrow().get(&key) {
            return Ok(sender.clone());
        }
        let sender = Rc::new(self.new_sender(request)?);
        let mut senders = self.senders.0.borrow_mut();
        if senders.len() >= MOST_SENDERS {
            senders.clear();
        }
        senders.insert(key, sender.clone());
        Ok(sender)
    }

    fn new_sender(&self, request: &ApiCall) -> CallResult<Sender> {
        let service = request.service;
        let call = request.name;
        let endpoint = endpoint::of(service, request.host_prefix, &self.config, &self.place)
            .map_err(|why| CallError::new(call, Fault::Invalid, why))?;
        let credentials =
            self.config.credentials_provider().ok_or_else(|| CallError::new(call, Fault::Denied, NO_CREDENTIALS))?;
        let region = Region::new(endpoint.signing_region);
        let mut settings = Layer::new("tagwright");
        settings.store_put(AuthSchemeOptionResolverParams::new(()));
        settings.store_put(SigV4OperationSigningConfig {
            region: Some(SigningRegion::from(region)),
            name: Some(SigningName::from_static(service.signing_name)),
            ..Default::default()
        });
        // A reply can contain secrets, such as a VPN connection's keys, so the SDK must never log reply bodies.
        settings.store_put(SensitiveOutput);
        let parts = RuntimeComponentsBuilder::new("tagwright")
            .with_http_client(self.config.http_client())
            .with_identity_cache(self.config.identity_cache())
            .with_identity_resolver(SCHEME_ID, credentials)
            .with_auth_scheme(SigV4AuthScheme::new())
            .with_auth_scheme_option_resolver(Some(StaticAuthSchemeOptionResolver::new(vec![SCHEME_ID])));
        Ok(Operation::builder()
            .service_name(service.id)
            .operation_name(request.operation())
            .behavior_version(aws_config::BehaviorVersion::latest())
            .endpoint_url(&endpoint.url)
            .no_retry()
            // The SDK need not watch for stalled streams, because `http.rs` puts a timeout on the whole call.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .interceptor(self.silence.clone())
            .runtime_plugin(StaticRuntimePlugin::new().with_config(settings.freeze()).with_runtime_components(parts))
            .serializer(Ok)
            .deserializer(Reply::from_http)
            .build())
    }

    /// The URL that calls to this service go to.
    pub(super) fn url_of(&self, service: &'static str) -> Option<String> {
        endpoint::of(Service::named(service), "", &self.config, &self.place).ok().map(|endpoint| endpoint.url)
    }
}

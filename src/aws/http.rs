//! The connections under every SDK client: few of them, and none that waits for ever.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::byte_stream::ByteStream;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(3100);
/// Kept here and not by the SDK, whose timeout would also count the wait for a `credential_process`.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Each bucket is a host of its own, and a pool keeps idle sockets without limit. Lambda allows 1,024 open files.
const HOSTS_IN_A_POOL: usize = 24;

/// One pool for every service, so that root certificates are parsed once.
pub fn client() -> SharedHttpClient {
    let connector = SharedHttpConnector::new(Connections::default());
    http_client_fn(move |_, _| connector.clone())
}

#[derive(Debug, Default)]
struct Connections(Mutex<Pool>);

/// Parsing the root certificates is the largest part of a cold start, so it waits for the first `https` call.
#[derive(Debug, Default)]
struct Pool {
    secure: Option<Connector>,
    plain: Option<Connector>,
    hosts: HashSet<String>,
}

impl Pool {
    fn connector(&mut self, uri: &str) -> &Connector {
        let host = uri.split('/').nth(2).unwrap_or_default();
        if !self.hosts.contains(host) {
            if self.hosts.len() == HOSTS_IN_A_POOL {
                // Its sockets close once the calls that are under way have ended.
                *self = Self::default();
            }
            self.hosts.insert(host.into());
        }
        let builder = || {
            let settings = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
            Connector::builder().connector_settings(settings).proxy_config(ProxyConfig::from_env())
        };
        // The plain connector cannot speak to an `https` address at all, so nothing is ever downgraded.
        if uri.starts_with("http://") {
            self.plain.get_or_insert_with(|| builder().build_http())
        } else {
            self.secure.get_or_insert_with(|| builder().tls_provider(Provider::Rustls(CryptoMode::Ring)).build())
        }
    }
}

impl HttpConnector for Connections {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = self.0.lock().unwrap_or_else(PoisonError::into_inner).connector(request.uri()).call(request);
        let whole = async {
            let mut response = sent.await?;
            let body = ByteStream::new(response.take_body()).collect().await;
            *response.body_mut() = body.map_err(|error| ConnectorError::io(error.into()))?.into_bytes().into();
            Ok(response)
        };
        let late = |_| Err(ConnectorError::timeout(format!("no answer in {CALL_TIMEOUT:?}").into()));
        HttpConnectorFuture::new(async move { tokio::time::timeout(CALL_TIMEOUT, whole).await.unwrap_or_else(late) })
    }
}

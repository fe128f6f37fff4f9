//! The HTTP client that all SDK clients share. It limits the number of open connections, and gives every call a
//! timeout.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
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
use lru::LruCache;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(3100);
/// The time limit for one HTTP request and its reply. The SDK's timeout setting is not used, because it would also
/// count the time spent waiting for a `credential_process`, which may be prompting the user.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How many hosts keep their connections open. A limit is needed because every bucket has its own host name, the SDK's
/// connector keeps any number of idle sockets, and Lambda allows only 1,024 open files.
const HOSTS_KEPT: NonZeroUsize = NonZeroUsize::new(24).unwrap();
/// How many hosts share one SDK `Connector`. This is a compromise. Idle sockets close only when their connector is
/// dropped, so sharing keeps them open longer. But each new connector must load the root certificates, which is slow.
/// With eight hosts per connector, a cold start needs only one connector.
const HOSTS_PER_CONNECTOR: usize = 8;

/// Builds an HTTP client with one connection pool, to be shared by all services.
pub fn client() -> SharedHttpClient {
    let connector = SharedHttpConnector::new(Connections(Mutex::new(Pool::new())));
    http_client_fn(move |_, _| connector.clone())
}

#[derive(Debug)]
struct Connections(Mutex<Pool>);

/// When the pool is full, a new host evicts the one that was used longest ago, so busy hosts keep their connections.
/// A connector's sockets close once its last host has been evicted and its calls have ended.
#[derive(Debug)]
struct Pool {
    hosts: LruCache<String, Arc<Connectors>>,
    /// The most recently created connectors. New hosts share them until `newest_hosts` reaches `HOSTS_PER_CONNECTOR`.
    newest: Arc<Connectors>,
    newest_hosts: usize,
}

impl Pool {
    fn new() -> Self {
        Self { hosts: LruCache::new(HOSTS_KEPT), newest: Arc::default(), newest_hosts: 0 }
    }

    fn connectors(&mut self, uri: &str) -> Arc<Connectors> {
        let host = uri.split('/').nth(2).unwrap_or_default();
        if let Some(connectors) = self.hosts.get(host) {
            return connectors.clone();
        }
        if self.newest_hosts == HOSTS_PER_CONNECTOR {
            self.newest = Arc::default();
            self.newest_hosts = 0;
        }
        self.newest_hosts += 1;
        self.hosts.put(host.into(), self.newest.clone());
        self.newest.clone()
    }
}

/// The HTTPS and plain HTTP connectors, each built on first use. Loading the root certificates is the slowest part of a
/// cold start, so it is put off until the first `https` call.
#[derive(Debug, Default)]
struct Connectors {
    secure: OnceLock<Connector>,
    plain: OnceLock<Connector>,
}

impl Connectors {
    fn for_uri(&self, uri: &str) -> &Connector {
        let builder = || {
            let settings = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
            Connector::builder().connector_settings(settings).proxy_config(ProxyConfig::from_env())
        };
        // `self.plain` refuses `https` URLs, so a call that should be encrypted can never be sent as plain HTTP.
        if uri.starts_with("http://") {
            self.plain.get_or_init(|| builder().build_http())
        } else {
            self.secure.get_or_init(|| builder().tls_provider(Provider::Rustls(CryptoMode::Ring)).build())
        }
    }
}

impl HttpConnector for Connections {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let connectors = self.0.lock().unwrap_or_else(PoisonError::into_inner).connectors(request.uri());
        let sent = connectors.for_uri(request.uri()).call(request);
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

#[cfg(test)]
mod tests {
    use super::*;

    const SSM: &str = "https://ssm.invalid/";

    fn bucket(number: usize) -> String {
        format!("https://bucket-{number}.s3.invalid/?lifecycle")
    }

    #[test]
    fn a_busy_host_keeps_its_connections_while_idle_hosts_lose_theirs() {
        let mut pool = Pool::new();
        let busy = Arc::downgrade(&pool.connectors(SSM));
        let mut of_buckets = Vec::new();
        for number in 0..200 {
            of_buckets.push(Arc::downgrade(&pool.connectors(&bucket(number))));
            assert!(Arc::downgrade(&pool.connectors(SSM)).ptr_eq(&busy));
        }
        let is_open = |connectors: &&std::sync::Weak<Connectors>| connectors.strong_count() > 0;
        assert_eq!(of_buckets[180..].iter().filter(is_open).count(), 20);
        assert!(of_buckets.iter().filter(is_open).count() < HOSTS_KEPT.get() + 2 * HOSTS_PER_CONNECTOR);
    }

    #[test]
    fn the_hosts_of_a_cold_start_share_one_connector() {
        let mut pool = Pool::new();
        let first = pool.connectors(SSM);
        assert!((0..6).all(|number| Arc::ptr_eq(&pool.connectors(&bucket(number)), &first)));
    }
}

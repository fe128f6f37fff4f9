//! The connections under every SDK client: few of them, and none that waits for ever.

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
/// Kept here and not by the SDK, whose timeout would also count the wait for a `credential_process`.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Each bucket is a host of its own, and a connector keeps idle sockets without limit. Lambda allows 1,024 open files.
const HOSTS_KEPT: NonZeroUsize = NonZeroUsize::new(24).unwrap();
/// The SDK cannot close one host's sockets, only a whole connector's. It reads the root certificates once, but builds a
/// trust store from them for each connector. So a few hosts share a connector, and a cold start needs only one.
const HOSTS_FOR_A_CONNECTOR: usize = 8;

/// One pool for every service.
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
    /// What the next new host gets, and how many hosts have got it so far.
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
        if self.newest_hosts == HOSTS_FOR_A_CONNECTOR {
            self.newest = Arc::default();
            self.newest_hosts = 0;
        }
        self.newest_hosts += 1;
        self.hosts.put(host.into(), self.newest.clone());
        self.newest.clone()
    }
}

/// Reading the root certificates is the largest part of a cold start, so it waits for the first `https` call.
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
        // The plain connector cannot speak to an `https` address at all, so nothing is ever downgraded.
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
        assert!(of_buckets.iter().filter(is_open).count() < HOSTS_KEPT.get() + 2 * HOSTS_FOR_A_CONNECTOR);
    }

    #[test]
    fn the_hosts_of_a_cold_start_share_one_connector() {
        let mut pool = Pool::new();
        let first = pool.connectors(SSM);
        assert!((0..6).all(|number| Arc::ptr_eq(&pool.connectors(&bucket(number)), &first)));
    }
}

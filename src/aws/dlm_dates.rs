//! DLM's API model says that its dates are ISO 8601, but DLM has been seen to send epoch numbers, which the SDK cannot
//! parse. This HTTP wrapper converts them to ISO 8601 before the SDK reads the reply.

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use serde_json::Value;

pub fn tolerant(client: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, components| {
        SharedHttpConnector::new(Tolerant(client.http_connector(settings, components)))
    })
}

#[derive(Debug)]
struct Tolerant(SharedHttpConnector);

impl HttpConnector for Tolerant {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let mut response = sent.await?;
            if let Some(body) = response.body().bytes().and_then(with_iso_dates) {
                response.headers_mut().insert("content-length", body.len().to_string());
                *response.body_mut() = body.into();
            }
            Ok(response)
        })
    }
}

fn with_iso_dates(body: &[u8]) -> Option<Vec<u8>> {
    let mut reply: Value = serde_json::from_slice(body).ok()?;
    for (key, value) in reply.get_mut("Policy")?.as_object_mut()? {
        if let Some(seconds) = value.as_f64().filter(|_| key.starts_with("Date")) {
            *value = serde_json::json!(chrono::DateTime::from_timestamp_millis((seconds * 1000.0) as i64));
        }
    }
    Some(reply.to_string().into())
}

//! Simulates AWS's documented rate limits, with a token bucket for each account, region and service.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tokio::time::Instant;

use crate::model::Place;

/// The tokens left in a token bucket, and the time when that number was last updated.
type Allowance = (f64, Instant);

#[derive(Default)]
pub struct Rates {
    /// The ID of an account in which every call is throttled, whatever the rate.
    pub throttled_account: RefCell<Option<String>>,
    tokens: RefCell<HashMap<(String, &'static str), Allowance>>,
    pub throttled: Cell<usize>,
}

/// Returns the name of the token bucket that a call uses, and the calls per second that the bucket allows. The rates
/// for SSM and DLM are guesses, because AWS does not publish them.
fn rate(call: &'static str) -> (&'static str, f64) {
    let service = call.split(':').next().unwrap();
    match (service, call) {
        (_, "organizations:DescribeAccount") => (call, 20.0),
        (_, "organizations:ListTagsForResource") => (call, 10.0),
        (_, "organizations:ListAccounts") => (call, 8.0),
        ("organizations", _) => (call, 2.0),
        (_, "ssm:GetParameter" | "ssm:GetParameters") => ("parameters", 40.0),
        ("ssm" | "dlm", _) => (service, 5.0),
        ("tag", _) => (service, 15.0),
        ("sqs", _) => (service, 300.0),
        ("sts", _) => (service, 600.0),
        ("journal", _) => (service, 4000.0),
        // The simulation gives every service of the catalogue the same limits as EC2.
        ("catalogue", _) if call.contains(":List") || call.contains(":Describe") => ("reads", 20.0),
        ("catalogue", _) => ("writes", 10.0),
        _ => (service, 100.0),
    }
}

impl Rates {
    /// Returns true if the call is throttled. All catalogue types use the same call names here, such as
    /// `catalogue:List`. So `service` is needed to give each service its own token bucket.
    pub fn throttle(&self, place: &Place, call: &'static str, service: &str) -> bool {
        let (name, per_second) = rate(call);
        let mut all = self.tokens.borrow_mut();
        let burst = if matches!(name, "reads" | "writes") { 100.0 } else { per_second };
        if all.len() == all.capacity() {
            all.retain(|_, (_, then)| then.elapsed().as_secs() < 10);
        }
        let (tokens, then) = all.entry((format!("{place} {service}"), name)).or_insert((burst, Instant::now()));
        *tokens = burst.min(*tokens + then.elapsed().as_secs_f64() * per_second);
        *then = Instant::now();
        let is_refused = *tokens < 1.0 || self.throttled_account.borrow().as_ref() == Some(&place.account_id);
        *tokens -= f64::from(!is_refused);
        self.throttled.set(self.throttled.get() + usize::from(is_refused));
        is_refused
    }
}

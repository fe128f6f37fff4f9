//! The rates that AWS states, as a bucket of tokens for each place and service.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tokio::time::Instant;

use crate::model::Place;

/// How many calls are left, and when that was worked out.
type Allowance = (f64, Instant);

#[derive(Default)]
pub struct Rates {
    /// Every call in this account is throttled.
    pub choked: RefCell<Option<String>>,
    tokens: RefCell<HashMap<(String, &'static str), Allowance>>,
    pub throttled: Cell<usize>,
}

/// What shares the rate, and how many calls a second that is. SSM's and DLM's are not stated, and are assumed.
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
        // Each service has a rate of its own, and here all of them share EC2's.
        ("catalogue", _) if call.contains(":List") || call.contains(":Describe") => ("reads", 20.0),
        ("catalogue", _) => ("writes", 10.0),
        _ => (service, 100.0),
    }
}

impl Rates {
    pub fn throttle(&self, place: &Place, call: &'static str) -> bool {
        let (name, a_second) = rate(call);
        let mut all = self.tokens.borrow_mut();
        let most = if matches!(name, "reads" | "writes") { 100.0 } else { a_second };
        if all.len() == all.capacity() {
            all.retain(|_, (_, then)| then.elapsed().as_secs() < 10);
        }
        let (tokens, then) = all.entry((place.to_string(), name)).or_insert((most, Instant::now()));
        *tokens = most.min(*tokens + then.elapsed().as_secs_f64() * a_second);
        *then = Instant::now();
        let is_refused = *tokens < 1.0 || self.choked.borrow().as_ref() == Some(&place.account_id);
        *tokens -= f64::from(!is_refused);
        self.throttled.set(self.throttled.get() + usize::from(is_refused));
        is_refused
    }
}

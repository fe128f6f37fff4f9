//! Helpers that all of the offline account's simulated AWS calls share.

use std::collections::BTreeMap;
use std::ops::Bound;

use async_trait::async_trait;

use super::{AccountFile, Offline, refusals};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::model::{Place, TagLimits, Tags};
use crate::rules::TagWrite;

/// The result of a simulated call, or the reason why AWS would refuse the call.
pub type CallEffect<T> = Result<T, Refused>;

pub enum Refused {
    Gone,
    Invalid(&'static str),
}

impl From<&'static str> for Refused {
    fn from(reason: &'static str) -> Self {
        Self::Invalid(reason)
    }
}

/// A simulated network between the caller and the offline account. Tests use it to delay a call, fail it or lose its
/// reply.
#[async_trait(?Send)]
pub trait Network {
    async fn carry(
        &self,
        place: &Place,
        call: &'static str,
        resource: &str,
        effect: &mut dyn FnMut(),
    ) -> CallResult<()>;
}

impl Offline {
    pub async fn call<T>(
        &self,
        name: &'static str,
        resource: &str,
        effect: impl Fn(&mut AccountFile) -> CallEffect<T>,
    ) -> CallResult<T> {
        let mut result = Err(Refused::Gone);
        let mut run = || result = effect(self.state.borrow_mut().at(&self.place));
        match &self.network {
            Some(network) => network.carry(&self.place, name, resource, &mut run).await?,
            None => run(),
        }
        result.map_err(|refused| match refused {
            Refused::Gone => CallError::new(name, Fault::Gone, "not in the offline account"),
            Refused::Invalid(reason) => CallError::new(name, Fault::Invalid, reason),
        })
    }
}

pub fn retag(tags: &mut Tags, write: &TagWrite, limits: TagLimits) -> CallEffect<()> {
    match write {
        TagWrite::Remove(keys) if keys.keys().any(|key| key.starts_with("aws:")) => Err("aws: keys are reserved")?,
        TagWrite::Remove(keys) => tags.retain(|key, _| !keys.contains_key(key)),
        TagWrite::Set(added) => {
            refusals::tags(tags, added, limits)?;
            tags.extend(added.clone());
        }
    }
    Ok(())
}

pub fn page<K: Ord + std::borrow::Borrow<str>, V, T>(
    all: &BTreeMap<K, V>,
    after: Option<&str>,
    size: usize,
    pick: impl Fn(&K, &V) -> Option<T>,
) -> Page<T> {
    let rest = all.range::<str, _>((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
    let picked: Vec<_> = rest.filter_map(|(key, value)| Some((key, pick(key, value)?))).take(size).collect();
    let next = picked.get(size - 1).map(|(key, _)| (*key).borrow().to_owned());
    Page { items: picked.into_iter().map(|(_, item)| item).collect(), next }
}

/// Turns a "not found" error into `None`, so that `capture` skips a resource that is deleted while the account is being
/// read.
pub fn unless_gone<K: std::borrow::Borrow<str>, T>(id: K, read: CallResult<T>) -> Result<Option<(K, T)>, String> {
    match read {
        Ok(state) => Ok(Some((id, state))),
        Err(error) if error.fault == Fault::Gone => Ok(None),
        Err(error) => Err(format!("{}: {error}", id.borrow())),
    }
}

//! The catalogue's rows, grouped by kind of service. To support a new type, add a row to any of these files.

mod compute;
mod databases;
mod ec2;
mod messaging;
mod network;
mod operations;
mod storage;

use super::IdAt::{self, Arn, Id, Tail};
use super::Ids::{Hex, Like};
use super::wire::CallInput::{self, Keys, KeysAs, Map, Pairs, Text, Texts, True};
use super::wire::Lookup::{Calls, Filter, Parameter};
use super::wire::Sign::{Ended, Owner, PrimaryRegion, ReplicationGroup, RunByService, ServiceArn};
use super::wire::TagsAt::{self, List, Object};
use super::wire::{Call, CreationTime, FactPath, Lookup, On, Protocol, Read, Service, Sign, Way};
use super::{RecordedCall, Type};
use crate::calls::Fault;
use crate::model::{Characters, TagLimits};

const FAMILIES: &[&[Type]] =
    &[ec2::ROWS, compute::ROWS, databases::ROWS, storage::ROWS, network::ROWS, messaging::ROWS, operations::ROWS];

pub static TYPES: &[Type] = &{
    let mut all = [FAMILIES[0][0]; rows_before(FAMILIES.len())];
    let mut family = 0;
    while family < FAMILIES.len() {
        let rest = all.split_at_mut(rows_before(family)).1;
        rest.split_at_mut(FAMILIES[family].len()).0.copy_from_slice(FAMILIES[family]);
        family += 1;
    }
    all
};

const fn rows_before(family: usize) -> usize {
    if family == 0 { 0 } else { rows_before(family - 1) + FAMILIES[family - 1].len() }
}

const ID: CallInput = Text("{id}");
const ARN: CallInput = Text("{arn}");
const PAIRS: CallInput = Pairs("Key", "Value");

/// Tags in the form that most services use: a list of objects with `Key` and `Value`.
const fn pairs(path: &'static str) -> TagsAt {
    List(path, "Key", "Value")
}

const fn by(call: &'static str, id: IdAt) -> RecordedCall {
    RecordedCall::new(call, id)
}

/// A `Put…` call, which either creates a resource or updates an existing one.
const fn put_by(call: &'static str, id: IdAt) -> RecordedCall {
    RecordedCall { also_edits: true, ..by(call, id) }
}

/// A creating call that also succeeds, and changes nothing, if the resource already exists.
const fn repeatably_by(call: &'static str, id: IdAt) -> RecordedCall {
    RecordedCall { is_repeatable: true, ..by(call, id) }
}

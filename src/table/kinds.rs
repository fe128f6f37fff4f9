//! The one list of kinds. The table's sections, payloads, sweeps and the account's ports all follow from it.

use std::rc::Rc;

use super::{ParameterStore, Section, Wired};
use crate::kinds;
use crate::model::Place;
use crate::reconcile::{Kind, Recognise, Spec};
use crate::rules::{Named, Reader, Terms};

/// Each folder of `kinds` exports a `KIND`, and the `Reads` and `Writes` of its port.
macro_rules! kinds {
    ($($folder:ident,)*) => {
        /// AWS, or the offline account.
        pub trait Account: $(kinds::$folder::Reads + kinds::$folder::Writes +)* ParameterStore {
            fn place(&self) -> &Rc<Place>;
        }

        const KINDS: &[(&dyn Recognise, ReadSection)] = &[$((&kinds::$folder::KIND, |reader, blocks, terms| {
            let rules = kinds::$folder::KIND.read(reader, blocks, terms);
            Box::new(Wired::<_, dyn Account> { kind: &kinds::$folder::KIND, rules, reads: |all| all, writes: |all| all })
        }),)*];
    };
}

kinds! {
    buckets,
    nodes,
    policies,
}

type ReadSection = fn(&mut Reader, &[Named], &Terms) -> Box<dyn Section<dyn Account>>;

/// A kind, by its place in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindId(usize);

impl KindId {
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..KINDS.len()).map(Self)
    }

    pub fn recogniser(self) -> &'static dyn Recognise {
        KINDS[self.0].0
    }

    pub fn spec(self) -> &'static Spec {
        self.recogniser().spec()
    }

    pub fn read(self, reader: &mut Reader, blocks: &[Named], terms: &Terms) -> Box<dyn Section<dyn Account>> {
        (KINDS[self.0].1)(reader, blocks, terms)
    }
}

//! The one list of kinds. The table's sections, payloads, sweeps and the account's ports all follow from it.

use std::rc::Rc;

use async_trait::async_trait;

use super::{Lookups, MemberRole, Organization, ParameterStore, Section, Wired};
use crate::calls::{CallResult, Deadline};
use crate::kinds;
use crate::model::Place;
use crate::reconcile::{Kind, Recognise, Spec};
use crate::rules::{Reader, Sections};

/// Each folder of `kinds` exports its `KINDS`, and the `Reads` and `Writes` of its port.
macro_rules! kinds {
    ($($folder:ident,)*) => {
        /// AWS, or the offline account.
        #[async_trait(?Send)]
        pub trait Account: $(kinds::$folder::Reads + kinds::$folder::Writes +)* ParameterStore + Lookups + Organization {
            fn place(&self) -> &Rc<Place>;
            /// Another place. The role is assumed only if that is in another account.
            async fn enter(self: Rc<Self>, place: &Rc<Place>, role: &MemberRole<'_>, deadline: Deadline) -> CallResult<Rc<dyn Account>>;
        }

        const FOLDERS: &[Folder] = &[$(Folder {
            count: || kinds::$folder::KINDS.len(),
            recogniser: |index| &kinds::$folder::KINDS[index],
            read: |index, reader, sections| {
                let kind = &kinds::$folder::KINDS[index];
                let rules = kind.read(reader, sections);
                Box::new(Wired::<_, dyn Account> { kind, rules, reads: |all| all, writes: |all| all })
            },
        },)*];
    };
}

kinds! {
    buckets,
    nodes,
    policies,
    resources,
}

type AnySection = Box<dyn Section<dyn Account>>;

struct Folder {
    count: fn() -> usize,
    recogniser: fn(usize) -> &'static dyn Recognise,
    read: fn(usize, &mut Reader, &Sections) -> AnySection,
}

/// A kind, by its folder's place in the list and its own in that folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindId(u16, u16);

impl KindId {
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        let of_folder =
            |folder: usize| (0..(FOLDERS[folder].count)()).map(move |index| Self(folder as u16, index as u16));
        (0..FOLDERS.len()).flat_map(of_folder)
    }

    /// The kind that `types` calls so.
    pub fn of_type(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.type_name() == Some(name))
    }

    /// The kind that reports and the journal call so.
    pub fn of_word(word: &str) -> Option<Self> {
        Self::all().find(|kind| kind.spec().word == word)
    }

    pub fn recogniser(self) -> &'static dyn Recognise {
        (FOLDERS[usize::from(self.0)].recogniser)(self.1.into())
    }

    pub fn spec(self) -> Spec {
        self.recogniser().spec()
    }

    pub fn type_name(self) -> Option<&'static str> {
        self.spec().taggable.map(|taggable| taggable.name)
    }

    /// The kinds whose resources a change to one of this kind is followed to.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let name = self.type_name();
        Self::all().filter(move |other| name.is_some() && other.spec().parent == name && other.spec().groups.is_some())
    }

    pub fn read(self, reader: &mut Reader, sections: &Sections) -> AnySection {
        (FOLDERS[usize::from(self.0)].read)(self.1.into(), reader, sections)
    }
}

//! The one list of kinds. The table's sections, payloads, sweeps and the account's ports all follow from it.

use std::rc::Rc;

use async_trait::async_trait;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Lookups, MemberRole, Organization, ParameterStore};
use crate::calls::{CallResult, Deadline, Page};
use crate::document::quoted;
use crate::kinds;
use crate::model::{Group, Note, Outcome, Place, Target};
use crate::reconcile::{Context, Kind, KindInfo, ReadContext, Spec, Task, reconcile};
use crate::rules::{Explanation, Reader, Sections, TagRules};

/// Each folder of `kinds` exports `KINDS`, the types `Rules` and `Cache`, and the traits `Reads` and `Writes`.
macro_rules! kinds {
    ($($variant:ident: $folder:ident,)*) => {
        /// One account and region, in AWS or offline. It implements every kind's port.
        #[async_trait(?Send)]
        pub trait Account: $(kinds::$folder::Reads + kinds::$folder::Writes +)* ParameterStore + Lookups + Organization {
            fn place(&self) -> &Rc<Place>;
            /// Another place. The role is assumed only if that is in another account.
            async fn enter(self: Rc<Self>, place: &Rc<Place>, role: &MemberRole<'_>, deadline: Deadline) -> CallResult<Rc<dyn Account>>;
        }

        /// What the kinds keep for one place between invocations.
        #[derive(Default)]
        pub struct KindCaches {
            $($folder: kinds::$folder::Cache,)*
        }

        /// A section's rules, in the type that its kind gives them.
        #[allow(dead_code, reason = "the program itself looks into the rules of only some kinds")]
        pub enum KindRules<'a> {
            $($variant(&'a kinds::$folder::Rules),)*
        }

        const FOLDERS: &[Folder] = &[$(Folder {
            count: || kinds::$folder::KINDS.len(),
            info: |index| &kinds::$folder::KINDS[index],
            read: |index, reader, sections| {
                let kind = &kinds::$folder::KINDS[index];
                Box::new(KindSection {
                    kind,
                    rules: kind.read(reader, sections),
                    reads: |account| account,
                    writes: |account| account,
                    cache: |caches| &caches.$folder,
                    wrap_rules: |rules| KindRules::$variant(rules),
                })
            },
        },)*];
    };
}

kinds! {
    Buckets: buckets,
    Nodes: nodes,
    Policies: policies,
    Resources: resources,
}

struct Folder {
    count: fn() -> usize,
    info: fn(usize) -> &'static dyn KindInfo,
    read: fn(usize, &mut Reader, &Sections) -> Box<dyn Section>,
}

/// What a section needs to work in one place.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub account: &'a (dyn Account + 'static),
    pub caches: &'a KindCaches,
}

/// A kind together with its rules, so that the engine can use it without knowing which kind it is.
#[async_trait(?Send)]
pub trait Section {
    fn rules(&self) -> KindRules<'_>;
    fn tag_rules(&self) -> Option<&TagRules>;
    async fn list(
        &self,
        context: &Context,
        access: Access<'_>,
        group: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>>;
    async fn reconcile(&self, context: &Context, access: Access<'_>, tasks: &[Task]) -> Vec<Outcome>;
    async fn explain(&self, context: &Context, access: Access<'_>, task: Task<'_>) -> Result<Explanation, Note>;
}

/// The functions pick this kind's part out of the things that all kinds share.
struct KindSection<K: Kind> {
    kind: &'static K,
    rules: K::Rules,
    reads: for<'a> fn(&'a (dyn Account + 'static)) -> &'a K::Reads,
    writes: for<'a> fn(&'a (dyn Account + 'static)) -> &'a K::Writes,
    cache: fn(&KindCaches) -> &K::Cache,
    wrap_rules: fn(&K::Rules) -> KindRules<'_>,
}

impl<K: Kind> KindSection<K> {
    fn reading<'a>(&'a self, context: &'a Context, access: Access<'a>) -> ReadContext<'a, K> {
        ReadContext {
            context,
            port: (self.reads)(access.account),
            rules: &self.rules,
            cache: (self.cache)(access.caches),
        }
    }
}

#[async_trait(?Send)]
impl<K: Kind> Section for KindSection<K> {
    fn rules(&self) -> KindRules<'_> {
        (self.wrap_rules)(&self.rules)
    }

    fn tag_rules(&self) -> Option<&TagRules> {
        K::tag_rules(&self.rules)
    }

    async fn list(
        &self,
        context: &Context,
        access: Access<'_>,
        group: Option<&Group>,
        cursor: Option<String>,
    ) -> CallResult<Page<Target>> {
        let reading = self.reading(context, access);
        context.deadline.retry(|| self.kind.list(&reading, group, cursor.clone())).await
    }

    async fn reconcile(&self, context: &Context, access: Access<'_>, tasks: &[Task]) -> Vec<Outcome> {
        reconcile(self.kind, &self.reading(context, access), (self.writes)(access.account), tasks).await
    }

    async fn explain(&self, context: &Context, access: Access<'_>, task: Task<'_>) -> Result<Explanation, Note> {
        let seen = self.kind.observe(&self.reading(context, access), &[task]).await.remove(0)?;
        Ok(self.kind.explain(context.terms, &self.rules, &seen))
    }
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

    pub fn info(self) -> &'static dyn KindInfo {
        (FOLDERS[usize::from(self.0)].info)(self.1.into())
    }

    pub fn spec(self) -> Spec {
        self.info().spec()
    }

    pub fn type_name(self) -> Option<&'static str> {
        self.spec().taggable.map(|taggable| taggable.name)
    }

    /// The kinds whose resources a change to one of this kind is followed to.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let name = self.type_name();
        Self::all().filter(move |other| name.is_some() && other.spec().parent == name && other.spec().groups.is_some())
    }

    pub fn read(self, reader: &mut Reader, sections: &Sections) -> Box<dyn Section> {
        (FOLDERS[usize::from(self.0)].read)(self.1.into(), reader, sections)
    }
}

/// A kind is stored as its word.
impl Serialize for KindId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.spec().word)
    }
}

impl<'de> Deserialize<'de> for KindId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        Self::of_word(&word).ok_or_else(|| de::Error::custom(format!("the type {} is unknown", quoted(&word))))
    }
}

//! Lists the kinds of resource, which no other file does. The table's sections, the keys that a payload may have, the
//! work of a sweep and the `Account` trait are all derived from this list.

use std::cmp::Ordering;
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

/// Generates the types that combine all the kinds. Each module of `crate::kinds` that is listed must export `KINDS`,
/// the types `Rules` and `Cache`, and the traits `Reads` and `Writes`.
macro_rules! kinds {
    ($($variant:ident: $folder:ident,)*) => {
        /// The AWS calls of every kind, for one account and region. Real AWS and the offline account implement it.
        #[async_trait(?Send)]
        pub trait Account:
            $(kinds::$folder::Reads + kinds::$folder::Writes +)* ParameterStore + Lookups + Organization
        {
            fn place(&self) -> &Rc<Place>;
            #[cfg(feature = "cli")]
            fn inspection(&self) -> &dyn super::inspection::Inspection;
            /// Returns the `Account` for another place. `role` is assumed only if that place is in another account.
            async fn enter(
                self: Rc<Self>,
                place: &Rc<Place>,
                role: &MemberRole<'_>,
                deadline: Deadline,
            ) -> CallResult<Rc<dyn Account>>;
        }

        /// The data that the kinds keep between invocations, for one account and region.
        #[derive(Default)]
        pub struct KindCaches {
            $($folder: kinds::$folder::Cache,)*
        }

        /// One kind's rules, as the concrete type that the kind defines.
        #[allow(dead_code, reason = "only some kinds' rules are read through this enum")]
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

/// One module of `crate::kinds`. A module can define several kinds, so `info` and `read` take a kind's index.
struct Folder {
    count: fn() -> usize,
    info: fn(usize) -> &'static dyn KindInfo,
    read: fn(usize, &mut Reader, &Sections) -> Box<dyn Section>,
}

/// The AWS clients and the caches of one account and region.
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

/// The implementation of `Section` for one kind. The function fields convert between the types that all kinds share and
/// this kind's own types.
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

/// Identifies a kind by the index of its module in `FOLDERS`, and its index in that module's `KINDS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KindId(u16, u16);

impl KindId {
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..FOLDERS.len()).flat_map(Self::in_folder)
    }

    fn in_folder(folder: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..(FOLDERS[folder].count)()).map(move |index| Self(folder as u16, index as u16))
    }

    /// The kinds that have their own section in the table, such as `buckets`. Each is alone in its module.
    pub fn with_a_section() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..FOLDERS.len()).map(|folder| Self(folder as u16, 0)).filter(|kind| kind.spec().section.is_some())
    }

    /// Finds a kind by the name that a rule's `types` uses, such as `ec2:volume`.
    pub fn of_type(name: &str) -> Option<Self> {
        Self::search(|kind| kind.type_name().cmp(&Some(name)))
    }

    /// Finds a kind by the name that reports and the journal use, such as `bucket`.
    pub fn of_word(word: &str) -> Option<Self> {
        Self::search(|kind| kind.spec().word.cmp(word))
    }

    /// Finds a kind by binary search in each module. This works because each module's `KINDS` is sorted by name.
    fn search(compare: impl Fn(Self) -> Ordering) -> Option<Self> {
        (0..FOLDERS.len()).find_map(|folder| {
            let mut indexes = 0..(FOLDERS[folder].count)();
            while !indexes.is_empty() {
                let middle = indexes.start.midpoint(indexes.end);
                let kind = Self(folder as u16, middle as u16);
                match compare(kind) {
                    Ordering::Less => indexes.start = middle + 1,
                    Ordering::Equal => return Some(kind),
                    Ordering::Greater => indexes.end = middle,
                }
            }
            None
        })
    }

    /// The kind whose tags this kind can inherit, in a table of this edition.
    pub fn parent(self, edition: u8) -> Option<Self> {
        Self::of_type(self.spec().parent?.in_edition(edition)?)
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

    /// The child kinds of this kind, such as volumes for instances. When a resource changes, its children are checked
    /// too. A kind is included only if it can list the children of one given parent.
    pub fn children(self) -> impl Iterator<Item = Self> {
        let name = self.type_name();
        Self::all().filter(move |other| {
            let Spec { parent, groups, .. } = other.spec();
            groups.is_some() && parent.is_some_and(|parent| Some(parent.name) == name)
        })
    }

    pub fn read(self, reader: &mut Reader, sections: &Sections) -> Box<dyn Section> {
        (FOLDERS[usize::from(self.0)].read)(self.1.into(), reader, sections)
    }
}

/// A kind is serialized as its `Spec::word`, because its indexes can change between releases.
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

//! The offline account behind a network that throttles, loses replies, reads stale data and stops.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use async_trait::async_trait;

use crate::buckets::lifecycle::Configuration;
use crate::buckets::{Bucket, Buckets, Contents, Versioning};
use crate::calls::{CallError, CallResult, Fault, Page};
use crate::engine::{Account, Place};
use crate::managed_instances::{Activation, ManagedInstances, NodeFilter, NodeId, NodeInfo};
use crate::offline::Offline;
use crate::snapshot_policies::SnapshotPolicies;
use crate::snapshot_policies::model::{Definition, Policy};
use crate::store::{Parameter, Parameters};
use crate::tags::Tags;

pub struct Unreliable {
    pub inner: Rc<Offline>,
    /// Once this many more writes have happened, the process is dead and no call goes out.
    pub writes_until_crash: Cell<Option<usize>>,
    pub writes: RefCell<Vec<&'static str>>,
}

impl Unreliable {
    pub fn new(inner: Rc<Offline>) -> Self {
        Self { inner, writes_until_crash: Cell::default(), writes: RefCell::default() }
    }

    async fn pass<T>(
        &self,
        name: &'static str,
        is_write: bool,
        call: impl Future<Output = CallResult<T>>,
    ) -> CallResult<T> {
        if self.writes_until_crash.get() == Some(0) {
            return Err(CallError::new(name, Fault::OutOfTime, "crashed"));
        }
        if is_write {
            self.writes.borrow_mut().push(name);
            self.writes_until_crash.set(self.writes_until_crash.get().map(|left| left - 1));
        }
        call.await
    }
}

macro_rules! pass_through {
    ($port:ident: $($kind:ident $name:ident($($argument:ident: $type:ty),*) -> $reply:ty;)*) => {
        #[async_trait(?Send)]
        impl $port for Unreliable {$(
            async fn $name(&self, $($argument: $type),*) -> CallResult<$reply> {
                self.pass(stringify!($name), stringify!($kind) == "write", self.inner.$name($($argument),*)).await
            }
        )*}
    };
}

pass_through!(Buckets:
    read list_buckets(cursor: Option<String>) -> Page<String>;
    read locate_bucket(name: &str) -> Option<String>;
    read bucket_tags(at: Bucket<'_>) -> Tags;
    write tag_bucket(at: Bucket<'_>, tags: &Tags) -> ();
    write untag_bucket(at: Bucket<'_>, keys: &[String]) -> ();
    read lifecycle(at: Bucket<'_>) -> Configuration;
    write replace_lifecycle(at: Bucket<'_>, configuration: &Configuration) -> ();
    read versioning(at: Bucket<'_>) -> Versioning;
    read contents(at: Bucket<'_>) -> Contents;
);

pass_through!(ManagedInstances:
    read describe_nodes(filter: NodeFilter<'_>, cursor: Option<String>) -> Page<(NodeId, NodeInfo)>;
    read describe_activations(ids: &[String], cursor: Option<String>) -> Page<(String, Activation)>;
    read node_tags(id: &NodeId) -> Tags;
    write tag_node(id: &NodeId, tags: &Tags) -> ();
    write untag_node(id: &NodeId, keys: &[String]) -> ();
);

pass_through!(SnapshotPolicies:
    read list_policies() -> Vec<(String, Tags)>;
    read policy(id: &str) -> Policy;
    write create_policy(definition: &Definition, tags: &Tags) -> String;
    write update_policy(id: &str, definition: &Definition) -> ();
    write disable_policy(id: &str) -> ();
    write delete_policy(id: &str) -> ();
    write tag_policy(id: &str, tags: &Tags) -> ();
    write untag_policy(id: &str, keys: &[String]) -> ();
);

pass_through!(Parameters:
    read parameter(name: &str) -> Parameter;
    read parameter_values(names: &[String]) -> Vec<Option<String>>;
);

impl Account for Unreliable {
    fn place(&self) -> &Place {
        self.inner.place()
    }
}

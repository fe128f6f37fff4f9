//! A helper for the planners' unit tests. It builds an offline account, plans a rules table against it, and returns the
//! plan as text.

use std::rc::Rc;

use async_trait::async_trait;
use serde_json::json;

use super::{Deadline, Engine, Offline, Owner, ROLE};
use crate::engine::{Invocation, Settings};
use crate::kinds::{buckets, nodes, policies, resources};
use crate::model::{Change, Note, Taggable};
use crate::offline::AccountFile;
use crate::reconcile::{Context, History, Kind, Plan, ReadContext, Reread, RunHooks, Stage, Task};
use crate::rules::Backups;
use crate::table::KindRules;
use crate::table::kinds::Account;
use crate::table::{BackupCache, BackupQuery, KindId, Loaded, Table};

pub trait TestedKind: Kind {
    fn own_rules(rules: KindRules<'_>) -> Option<&Self::Rules>;
}

macro_rules! tested_kinds {
    ($($kind:ty => $variant:ident,)*) => {$(
        impl TestedKind for $kind {
            fn own_rules(rules: KindRules<'_>) -> Option<&Self::Rules> {
                if let KindRules::$variant(rules) = rules { Some(rules) } else { None }
            }
        }
    )*};
}

tested_kinds! {
    buckets::Buckets => Buckets,
    nodes::Nodes => Nodes,
    policies::Policies => Policies,
    resources::Type => Resources,
}

pub struct Bench {
    pub account: Rc<Offline>,
}

struct TestHooks<'a>(&'a Offline, Loaded);

#[async_trait(?Send)]
impl RunHooks for TestHooks<'_> {
    async fn check_table(&self) -> Result<(), Note> {
        Ok(())
    }

    async fn table_was_replaced(&self) -> bool {
        false
    }

    fn only_stops(&self, _: &str) -> Option<Note> {
        None
    }

    async fn backups(&self, taggable: &Taggable, _: &str) -> Backups {
        let query = BackupQuery {
            loaded: &self.1,
            terms: &self.1.table.terms,
            place: self.0.place(),
            deadline: Deadline::distant(),
            takes_earlier: false,
            is_rehearsal: true,
        };
        BackupCache::default().read(self.0, taggable, query).await
    }

    fn is_stopped(&self) -> bool {
        false
    }

    fn advance(&self) {}
}

impl Bench {
    /// Builds an account from `resources`, which is YAML in the format of an offline account file.
    pub fn new(resources: &str) -> Self {
        let file =
            format!("version: 1\naccount_id: '111122223333'\nregion: eu-north-1\ndlm_role_arn: {ROLE}\n{resources}");
        Self { account: Offline::new(AccountFile::parse(&file).unwrap()) }
    }

    /// Plans every resource of one kind and returns the plans as text. Before returning, this runs a sweep to apply the
    /// table, plans again, and asserts that nothing is left to change.
    pub async fn settle<K: TestedKind>(&self, kind: &K, port: &K::Reads, sections: &str) -> String {
        let table = Rc::new(Table::parse(&format!("version: 1\n{sections}"), &Owner::default()).unwrap());
        let plans = self.plans(kind, port, &table).await;
        let engine = Engine::new(self.account.clone(), Settings::default(), Some(table.clone()));
        engine.handle(&json!({"sweep": true}), &Invocation::until(Deadline::distant())).await.unwrap();
        assert!(self.plans(kind, port, &table).await.iter().all(|plan| plan.steps.is_empty()), "a second plan writes");
        plans.iter().flat_map(plan_lines).collect::<Vec<_>>().join("\n")
    }

    async fn plans<K: TestedKind>(&self, kind: &K, port: &K::Reads, table: &Rc<Table>) -> Vec<Plan<K::Write>> {
        let place = self.account.place();
        let terms = &table.terms;
        let deadline = Deadline::distant();
        let hooks = &TestHooks(&self.account, Loaded { table: table.clone(), version: None });
        let context = Context {
            place,
            terms,
            rules_version: None,
            rules_hash: "",
            answers: None,
            journal: None,
            records: &Default::default(),
            is_a_preview: false,
            is_screening: false,
            is_audit: false,
            undoing: None,
            deadline,
            history: &History::new(),
            hooks,
            covers_global_types: true,
        };
        let section = KindId::all().find(|id| id.spec().word == kind.spec().word).unwrap();
        let rules = K::own_rules(table.sections[&section].rules()).unwrap();
        let reading = ReadContext::<K> { context: &context, port, rules, cache: &K::Cache::default() };
        let mut plans = Vec::new();
        for target in &kind.list(&reading, None, None).await.unwrap().items {
            let task = Task::new(target, Stage::Existing, true, None);
            let mut seen = kind.observe(&reading, std::slice::from_ref(&task)).await.remove(0).unwrap();
            let mut plan = kind.plan(terms, reading.rules, &seen);
            while !plan.wants.is_empty() {
                seen = kind.observe_again(&reading, &task, seen, Reread::ExtraFacts(plan.wants)).await.unwrap();
                plan = kind.plan(terms, reading.rules, &seen);
            }
            plans.push(plan);
        }
        plans
    }
}

/// Formats a plan as one line for each step and for each of its fallback steps, followed by the notes. Changes to the
/// marker tag are left out.
fn plan_lines<W>(plan: &Plan<W>) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, whole) in plan.steps.iter().enumerate() {
        let mut lead = if whole.waits && index > 0 { "then " } else { "" };
        for step in std::iter::successors(Some(whole), |step| step.otherwise.as_deref()) {
            let changes =
                step.changes.iter().filter(|change| change.key != "tagwright:managed").flat_map(Change::lines);
            let changes: Vec<_> = changes.map(|(sign, text)| format!("{sign} {}", text.trim_start())).collect();
            let danger = if step.starts_deleting() { " !!" } else { "" };
            if !changes.is_empty() {
                lines.push(format!("{lead}{}{danger}", changes.join("; ")));
            }
            lead = "or else ";
        }
    }
    lines.into_iter().chain(plan.notes.iter().map(Note::to_string)).collect()
}

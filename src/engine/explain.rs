//! Reads one resource and shows how each rule applies to it, for `tagwright explain`.

use std::cell::RefCell;
use std::rc::Rc;

use super::table_run::TableRun;
use super::{Engine, Invocation};
use crate::calls::Deadline;
use crate::model::{Absence, Note, Place, Target};
use crate::reconcile::{Stage, Task};
use crate::rules::Explanation;
use crate::table::{KindId, Loaded};

impl Engine {
    pub async fn explain(
        &self,
        loaded: &Loaded,
        place: &Rc<Place>,
        kind: KindId,
        target: &Target,
    ) -> Result<Explanation, Note> {
        if let Some(why) = loaded.table.exemption(kind, place, &target.id) {
            return Err(why);
        }
        let invocation = Invocation { is_a_preview: true, ..Invocation::until(Deadline::distant()) };
        let results = RefCell::default();
        let table_run = TableRun::new(self, loaded, &invocation, &results, false);
        let (run, _) = table_run.enter(place, invocation.deadline).await?;
        let section = loaded.table.covering(kind)?;
        let context = run.context();
        let mut target = target.clone();
        // Some kinds, such as snapshot policies, cannot be read one at a time. List them all and pick this one.
        if kind.spec().individual.is_none() {
            let listed = section.list(&context, run.access(), None, None).await?.items;
            target = listed.into_iter().find(|each| each.id == target.id).ok_or(Note::Missing(Absence::UnknownName))?;
        }
        section.explain(&context, run.access(), Task::new(&target, Stage::Existing, true, None)).await
    }
}

//! Implements `RunHooks`. The loop in `reconcile` uses these callbacks to ask the engine questions, such as "has the
//! table changed?"

use async_trait::async_trait;
use tokio::time::Instant;

use super::Progress;
use super::place_run::PlaceRun;
use crate::calls::RECENT;
use crate::model::{Note, Obstacle, Taggable};
use crate::reconcile::RunHooks;
use crate::rules::Backups;
use crate::table::{BackupQuery, Freshness};

#[async_trait(?Send)]
impl RunHooks for PlaceRun<'_> {
    async fn check_table(&self) -> Result<(), Note> {
        let Some(version) = self.table_run.loaded.version else { return Ok(()) };
        let deadline = self.table_run.invocation.deadline;
        // Read the stored table again, unless this invocation read it a moment ago (less than `RECENT`).
        let since = Instant::now().checked_sub(RECENT).map_or(deadline.began(), |recent| recent.max(deadline.began()));
        match self.table_run.engine.load_stored(Freshness::Since(since), deadline).await {
            Ok(stored) if stored.version == Some(version) => Ok(()),
            Ok(_) => Err(Note::TableChanged),
            Err(error) => Err(Note::Impossible(Obstacle::TableNotConfirmed(error.to_string()))),
        }
    }

    async fn table_was_replaced(&self) -> bool {
        let Some(version) = self.table_run.loaded.version else { return false };
        let stored = self.table_run.engine.load_stored(Freshness::AtLeast(None), self.deadline).await;
        stored.is_ok_and(|stored| stored.version > Some(version))
    }

    fn only_stops(&self, id: &str) -> Option<Note> {
        if self.table_run.invocation.undoing.is_some() {
            return None;
        }
        self.table_run.loaded.table.only_stops(&self.place, id)
    }

    async fn backups(&self, taggable: &Taggable, region: &str) -> Backups {
        let place = &self.place.in_region(region);
        let clients = if *place == self.place {
            self.clients.clone()
        } else {
            self.table_run.engine.clients_for(place, self.deadline).await?
        };
        let query = BackupQuery {
            loaded: self.table_run.loaded,
            terms: &self.terms,
            place,
            deadline: self.deadline,
            takes_earlier: self.table_run.is_queued_work,
            is_rehearsal: self.has_planned_backups.get(),
        };
        clients.backups.read(&*clients.account, taggable, query).await
    }

    fn is_stopped(&self) -> bool {
        self.table_run.invocation.is_stopped()
    }

    fn advance(&self) {
        (self.table_run.invocation.watch)(Progress::Advanced);
    }
}

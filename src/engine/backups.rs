//! Reads the backups that can select a type by its tags, for commands that judge a change without planning it.

use std::rc::Rc;

use super::Engine;
use crate::calls::Deadline;
use crate::model::{Place, Taggable};
use crate::rules::Backups;
use crate::table::{BackupQuery, Loaded};

impl Engine {
    pub async fn backups(&self, loaded: &Loaded, place: &Rc<Place>, taggable: &Taggable) -> Backups {
        let deadline = Deadline::distant();
        let clients = self.clients_for(place, deadline).await?;
        let terms = &loaded.table.terms;
        let query = BackupQuery { loaded, terms, place, deadline, takes_earlier: true, is_rehearsal: false };
        clients.backups.read(&*clients.account, taggable, query).await
    }
}

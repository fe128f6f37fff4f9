//! Checks that a push which crashes after any write leaves a complete stored table, either the old one or the new one.

use std::rc::Rc;

use super::deployment::TABLE;
use super::unreliable::Unreliable;
use super::{Offline, push};
use crate::offline::AccountFile;
use crate::table::store::versions::Versions;

#[tokio::test(start_paused = true)]
async fn a_push_that_stops_after_any_write_leaves_a_whole_table() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut large = || {
        format!("version: 1\n# {}", std::iter::repeat_with(|| random.alphanumeric()).take(15_000).collect::<String>())
    };
    let old = large();
    let new = large();
    let mut in_force = Vec::new();
    for writes in 1.. {
        let account = Offline::new(AccountFile::default());
        let versions = Versions::new(&*account, TABLE);
        versions.store(&old, None).await.unwrap();
        let network = Unreliable::new(account.clone(), Rc::default());
        network.writes_until_crash.set(Some(writes));
        let pushed = push(&network, &new).await;
        let text = versions.text(&versions.current().await.unwrap().unwrap().value).await.unwrap();
        assert!(text == new || text == old && pushed.is_err(), "after {writes} writes");
        in_force.push(text == new);
        if !network.crashed() {
            break;
        }
    }
    // Each entry says whether the new table was in force after a crash at write 1, 2 and so on. Writes 1 to 4 store the
    // parts, and write 5 switches the pointer to the new table. The last entry is a push that did not crash.
    assert_eq!(in_force, [false, false, false, false, true, true]);
}

use std::rc::Rc;

use super::{Afterwards, Route, Situation, afterwards, route, waits_for_backup_jobs};
use crate::engine::job::{Cause, Job, Listing, Origin, SweepScope, Turn, Work};
use crate::engine::queue::QueueName;
use crate::model::{Group, Note, Outcome, Place, Target};
use crate::table::KindId;

const FOLLOW_UP: Route = Route::Queue(QueueName::FollowUp);
const SWEEP: Route = Route::Queue(QueueName::Sweep);
const DEPLOYED: Situation = Situation { has_queue: true, is_exempt: false, is_over_its_share: false };

fn job(cause: Cause, turn: Turn, work: Work) -> Job {
    let origin = Rc::new(Origin { trigger: "event".into(), cause, dry_run: false, is_sweep: false, item: 0 });
    let place = Place::new("111122223333", "eu-north-1");
    Job {
        origin,
        place,
        work,
        turn,
        rules_version: None,
        is_delivered: false,
        has_yielded: false,
        shares_its_message: false,
    }
}

fn one(word: &str) -> Work {
    Work::Resource(KindId::of_word(word).unwrap(), Target::named("a"))
}

fn all(word: &str) -> Work {
    Work::all_of(KindId::of_word(word).unwrap())
}

fn volumes_of_an_instance() -> Work {
    Work::Listing(KindId::of_word("ec2:volume").unwrap(), Listing::of(Group { id: "i-1".into(), creation: None }))
}

#[test]
fn a_payload_runs_what_it_names_and_queues_what_is_large_or_can_wait() {
    for (cause, work, expected) in [
        (Cause::Creation, one("bucket"), Route::Now),
        (Cause::Creation, volumes_of_an_instance(), Route::Now),
        (Cause::Manual, one("bucket"), Route::Now),
        (Cause::Manual, all("snapshot_policy"), Route::Now),
        (Cause::Manual, all("bucket"), SWEEP),
        (Cause::Drift, one("bucket"), FOLLOW_UP),
        (Cause::Drift, volumes_of_an_instance(), FOLLOW_UP),
        (Cause::Drift, all("snapshot_policy"), SWEEP),
        (Cause::Schedule, Work::Account(SweepScope::default()), SWEEP),
        (Cause::TableChange, Work::CheckTable, FOLLOW_UP),
    ] {
        assert_eq!(route(&job(cause, Turn::Requested, work.clone()), DEPLOYED), expected, "{cause:?} {work:?}");
    }
}

#[test]
fn a_manual_sweep_queues_its_policies_too() {
    let mut policies = job(Cause::Manual, Turn::Requested, all("snapshot_policy"));
    Rc::make_mut(&mut policies.origin).is_sweep = true;
    assert_eq!(route(&policies, DEPLOYED), SWEEP);
}

#[test]
fn without_a_queue_everything_runs_now_and_nothing_is_delayed() {
    let in_the_cli = |turn, work| route(&job(Cause::Drift, turn, work), Situation::default());
    assert_eq!(in_the_cli(Turn::Requested, one("bucket")), Route::Now);
    assert_eq!(in_the_cli(Turn::Sweep, all("bucket")), Route::Now);
    assert_eq!(in_the_cli(Turn::FollowUp(1), one("bucket")), Route::Drop);
    assert_eq!(in_the_cli(Turn::Requested, Work::CheckTable), Route::Drop);
}

#[test]
fn a_sweep_queues_what_it_finds_except_policies() {
    let found = |work| route(&job(Cause::Schedule, Turn::Sweep, work), DEPLOYED);
    assert_eq!(found(one("bucket")), SWEEP);
    assert_eq!(found(all("bucket")), SWEEP);
    assert_eq!(found(one("snapshot_policy")), Route::Now);
}

#[test]
fn an_exempt_resource_is_reported_but_never_queued() {
    let exempt = |turn| route(&job(Cause::Drift, turn, one("bucket")), Situation { is_exempt: true, ..DEPLOYED });
    assert_eq!(exempt(Turn::Requested), Route::Now);
    assert_eq!(exempt(Turn::Sweep), Route::Drop);
    assert_eq!(exempt(Turn::FollowUp(1)), Route::Drop);
}

#[test]
fn a_delivered_job_runs_now_but_a_busy_accounts_follow_up_yields_once() {
    let busy = Situation { is_over_its_share: true, ..DEPLOYED };
    let delivered = |turn| Job { is_delivered: true, ..job(Cause::Drift, turn, one("bucket")) };
    assert_eq!(route(&delivered(Turn::FollowUp(1)), DEPLOYED), Route::Now);
    assert_eq!(route(&delivered(Turn::FollowUp(1)), busy), Route::Yield);
    assert_eq!(route(&Job { has_yielded: true, ..delivered(Turn::FollowUp(1)) }, busy), Route::Now);
    assert_eq!(route(&delivered(Turn::Sweep), busy), Route::Now);
}

#[test]
fn only_the_types_that_policies_select_wait_for_them() {
    let waits = |word| waits_for_backup_jobs(&job(Cause::Manual, Turn::Requested, all(word)));
    assert_eq!(["ec2:volume", "ec2:instance", "bucket", "sqs"].map(waits), [true, true, false, false]);
}

#[test]
fn follow_ups_are_counted_and_a_creator_is_never_dropped_in_silence() {
    for (cause, turn, note, wrote_under_old_table, expected) in [
        (Cause::Creation, Turn::FollowUp(4), Some(Note::TableChanged), false, Afterwards::FollowUp),
        (Cause::Creation, Turn::FollowUp(5), Some(Note::TableChanged), false, Afterwards::LeaveToNextSweep),
        (Cause::Schedule, Turn::Sweep, Some(Note::TableChanged), false, Afterwards::LeaveToNextSweep),
        (Cause::Schedule, Turn::Sweep, None, true, Afterwards::FollowUp),
        (Cause::Schedule, Turn::Sweep, None, false, Afterwards::Nothing),
        (Cause::Drift, Turn::FollowUp(1), Some(Note::UndoInProgress), false, Afterwards::Nothing),
        (Cause::Creation, Turn::FollowUp(1), Some(Note::UndoInProgress), false, Afterwards::FollowUp),
        (Cause::Creation, Turn::FollowUp(5), Some(Note::UndoInProgress), false, Afterwards::Fail),
    ] {
        let job = job(cause, turn, one("bucket"));
        let outcome = Outcome::new(&job.place, job.subject(), Vec::new(), Vec::from_iter(note));
        assert_eq!(afterwards(&job, &outcome, wrote_under_old_table), expected, "{cause:?} {turn:?} {outcome:?}");
    }
}

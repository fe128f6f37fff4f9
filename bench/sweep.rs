//! Runs the simulated sweeps at full size. The `bench` feature compiles this file into the library's tests.

#[tokio::test(start_paused = true)]
async fn ten_thousand_buckets_and_a_hundred_thousand_nodes() {
    super::scale::sweep_slowly(10_000, 100_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_hundred_thousand_nodes_that_are_right_already() {
    let account = super::screening::right_already(0, 100_000).await;
    let sweep = super::screening::on_schedule(account, Default::default()).await;
    let minutes = sweep.time.as_secs_f64() / 60.0;
    println!("100,000 nodes that are right: {minutes:.0} minutes, {} calls, {} messages", sweep.calls, sweep.messages);
    assert!(sweep.calls <= 5000);
}

#[tokio::test(start_paused = true)]
async fn an_organization_of_a_thousand_accounts() {
    super::organization::sweep_idly(1000, 250, "*").await;
}

#[tokio::test(start_paused = true)]
async fn an_organization_of_forty_accounts() {
    super::organization::sweep_idly(40, 250, "*").await;
}

#[tokio::test(start_paused = true)]
async fn an_organization_with_three_troubled_accounts() {
    let late = super::organization::beside_troubled_accounts(10_000).await;
    println!("beside a throttled account, one with no role and 10,000 events, a follow-up was at most {late:.1?} late");
    assert!(late.as_secs() < 60);
}

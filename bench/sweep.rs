//! The simulation's sweep at full size. It is part of the library's tests under the `bench` feature.

#[tokio::test(start_paused = true)]
async fn ten_thousand_buckets_and_a_hundred_thousand_nodes() {
    super::scale::sweep_slowly(10_000, 100_000).await;
}

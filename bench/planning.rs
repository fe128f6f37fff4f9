//! Usage: `planning TABLE ACCOUNT`. Plans a rules table against an offline account file and prints the summary.

// Use the same allocator as tagwright's Lambda function, so that the measurements apply to it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = std::env::args().skip(1).map(std::fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let [table, account] = &files[..] else { return Err("usage: planning TABLE ACCOUNT".into()) };
    println!("{}", tagwright::plan_offline(table, account).await?["summary"]);
    Ok(())
}

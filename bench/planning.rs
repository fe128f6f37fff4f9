//! Plans the table in the first file against the offline account in the second, and prints the summary.

// The same as the function's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = std::env::args().skip(1).map(std::fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let [table, account] = &files[..] else { return Err("usage: planning TABLE ACCOUNT".into()) };
    println!("{}", tagwright::plan_offline(table, account).await?["summary"]);
    Ok(())
}
